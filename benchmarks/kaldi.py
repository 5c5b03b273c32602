"""Kaldi's programs, run as its recipes run them: one job a core, on files in one folder."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.timing import CORES, ONE_THREAD, execute
from supervox.corpus.frames import write_arrays
from supervox.gmm.mixture import GMM

JOBS = range(CORES)


@dataclass(frozen=True)
class Kaldi:
    programs: Path
    folder: Path

    def run(self, script: str) -> str:
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        shell = "bash", "-e", "-o", "pipefail", "-c", script
        return execute(*shell, cwd=self.folder, PATH=path, **ONE_THREAD)

    def each(self, script: str) -> None:
        """Run once a core, with JOB replaced by the core's number."""
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(self.run, [script.replace("JOB", str(job)) for job in JOBS]))

    def write_lines(self, name: str, lines: Iterable[str]) -> None:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def write_frames(self, name: str, recordings: Sequence[np.ndarray]) -> None:
        """As `name`.JOB.ark"""
        named = [(f"r{index:06d}", frames) for index, frames in enumerate(recordings)]
        for job in JOBS:
            write_arrays(self.folder / f"{name}.{job}.ark", named[job::CORES])

    def write_gmm(self, name: str, gmm: GMM) -> None:
        parts = {
            "WEIGHTS": gmm.weights[None],
            "MEANS_INVVARS": gmm.means / gmm.variances,
            "INV_VARS": 1 / gmm.variances,
        }
        lines = [
            f"<{tag}> [ " + "\n".join(" ".join(map(str, row)) for row in matrix.tolist()) + " ]"
            for tag, matrix in parts.items()
        ]
        self.write_lines("gmm.txt", ["<DiagGMM>", *lines, "</DiagGMM>"])
        self.run(f"gmm-global-copy gmm.txt {name}")

    def align(self, ubm: str, frames: str) -> None:
        """Keep the posteriors of `frames`.JOB.ark, pruned as the recipes prune them."""
        self.each(
            f"gmm-global-get-post --n=20 --min-post=0.025 {ubm} "
            f"ark:{frames}.JOB.ark ark:{frames}.JOB.post"
        )

    def prepare_extractor(self, ubm: str, frames: str, rank: int) -> None:
        self.align(ubm, frames)
        self.run(
            f"ivector-extractor-init --use-weights=false --ivector-dim={rank} "
            f"'gmm-global-to-fgmm {ubm} - |' extractor"
        )

    def train_extractor(self, frames: str, accumulate: str = "", update: str = "") -> None:
        """One EM step on the file `extractor`, with options for its two halves."""
        self.each(
            f"ivector-extractor-acc-stats --compute-auxf=false {accumulate} extractor "
            f"ark:{frames}.JOB.ark ark,s,cs:{frames}.JOB.post JOB.acc"
        )
        self.run(
            f"ivector-extractor-est --num-threads={CORES} {update} extractor "
            f"'ivector-extractor-sum-accs {every('JOB.acc')} - |' extractor"
        )


def every(pattern: str) -> str:
    """All the jobs' files."""
    return " ".join(pattern.replace("JOB", str(job)) for job in JOBS)


def find(folder: Path) -> Kaldi | None:
    programs = peers.programs("kaldi")
    return Kaldi(programs, folder) if programs else None
