"""Every built-in system at a size that trains in a moment, and a corpus of ready-made frames."""

import numpy as np
import plain_gmm

import supervox
from supervox.model.recipe import load_recipe

_SMALL = {
    "ubm.gaussians": 8,
    "ubm.iterations": 2,
    "method.iterations": 2,
    "method.order": 2,
    "method.nap_rank": 2,
    "method.components": 2,
    "method.rank": 3,
    "method.eigenvoices": 2,
}


def settings(system):
    """The system's own sizes, lowered."""
    subsystem, lowered = load_recipe(system).subsystems[0], {}
    for key, most in _SMALL.items():
        section, name = key.split(".")
        own = subsystem.method.get(name, 0) if section == "method" else getattr(subsystem.ubm, name)
        if own > most:
            lowered[key] = most
    return lowered


def train(recordings, system, changes=None, **options):
    return supervox.train(
        recordings, system, settings=settings(system) | (changes or {}), **options
    )


def write_frames(folder, speakers, sessions=3, seed=0, columns=("speaker", "session", "gender")):
    """Write a list of `SPEAKER-SESSION` ids, and give its path. Odd speakers are men, set apart."""
    ubm = plain_gmm.random_gmm(np.random.default_rng(0), 8, 4)
    voices = plain_gmm.voices(np.random.default_rng([1, seed]), ubm, speakers, sessions, 500)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [["id", "path", *columns]]
    for speaker, recordings in enumerate(voices):
        for session, frames in enumerate(recordings):
            name = f"{speaker}-{session}"
            np.save(folder / f"{name}.npy", frames + np.float32(2 * (speaker % 2)))
            labels = {"speaker": speaker, "session": session, "gender": "fm"[speaker % 2]}
            rows.append([name, f"{name}.npy", *(str(labels[column]) for column in columns)])
    (folder / "list.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder / "list.tsv"
