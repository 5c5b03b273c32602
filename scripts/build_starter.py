"""Rebuild the starter model: python scripts/build_starter.py SPEECH

SPEECH holds wide/background.tsv and phone/background.tsv, the same recordings in two conditions.
"""

import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

import supervox
from supervox.model.storage import STARTER

TRAINED_ON = (
    "read English (LibriSpeech: {speakers} speakers), as recorded and through a simulated telephone"
)
# The cosine needs one vector for each member of the cohort, where linear scoring needs two.
COMPACT = {"method.scoring": "cosine", "normalisation.kind": "as", "normalisation.bits": 4}


def build(speech: Path) -> supervox.Model:
    wide = supervox.read_recordings(speech / "wide" / "background.tsv")
    phone = supervox.read_recordings(speech / "phone" / "background.tsv")
    studio = supervox.train(wide, settings=COMPACT | {"rate": 16000})
    # At 8 kHz it hears both, so that it learns what a telephone does and is calibrated across it.
    both = wide + [replace(recording, id=f"{recording.id} by phone") for recording in phone]
    calls = supervox.train(both, settings=COMPACT | {"rate": 8000})
    (mixed,) = calls.ensembles
    with_a_call = {pair: fit for pair, fit in mixed.calibrations.items() if "narrow" in pair}
    return supervox.Model(
        msgspec.structs.replace(studio.recipe, name="starter", rate=0),
        [*studio.ensembles, replace(mixed, calibrations=with_a_call)],
        msgspec.structs.replace(
            studio.provenance,
            trained_on=TRAINED_ON.format(speakers=len({recording.speaker for recording in wide})),
        ),
        np.unique(calls.sketches, axis=0),
    )


if __name__ == "__main__":
    build(Path(sys.argv[1])).save(STARTER)
    print(f"{STARTER}: {STARTER.stat().st_size / 1e6:.1f} MB")
