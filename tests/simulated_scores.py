"""Score tables in which trials that share a speaker are alike, as real ones are."""

from pathlib import Path

import numpy as np
import polars as pl

from supervox.corpus.recording import Recording


def recordings(speakers=12, takes=4):
    """Take t of each speaker lasts 3 t + 1 seconds. The files do not exist."""
    return [
        Recording(
            f"s{s}-{t}", Path(f"s{s}.wav"), f"s{s}", str(t), "fm"[s % 2], None, ((0, 3 * t + 1),)
        )
        for s in range(speakers)
        for t in range(takes)
    ]


def scores(speakers=12, takes=4, *, seed=0, gap=2.5):
    """Each first take against everyone's other takes. Both classes have variance 1."""
    random = np.random.default_rng(seed)
    enrol, test, take = np.indices((speakers, speakers, takes - 1)).reshape(3, -1)
    label = enrol == test
    sheep, wolf = random.normal(size=(2, speakers))
    own = np.where(label, sheep[enrol], (wolf[enrol] + wolf[test]) / 2**0.5)
    return pl.DataFrame(
        {
            "enrol": [f"s{s}-0" for s in enrol],
            "test": [f"s{s}-{t + 1}" for s, t in zip(test, take, strict=True)],
            "score": gap * label + 0.6 * own + 0.8 * random.normal(size=len(label)),
            "label": label,
        }
    )
