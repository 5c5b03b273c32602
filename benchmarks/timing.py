"""Timing a function or a whole process. Peers' environments import this, so it needs no package."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fastest(work: Callable[[], object], *, warm: bool = False) -> float:
    """The best of a second's worth of runs, after one to warm up unless that has been done."""
    if not warm:
        work()
    times = [once(work)]
    while sum(times) < 1:
        times.append(once(work))
    return min(times)


def execute(*command: object, cwd: Path = ROOT, **environment: object) -> str:
    """Standard output; a failure raises with the end of standard error."""
    words = [str(word) for word in command]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(words, cwd=cwd, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} exited {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


@dataclass(frozen=True)
class Process:
    seconds: float
    gigabytes: float  # the peak resident memory of the whole process tree
    output: str

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def process(*command: object, **environment: object) -> Process:
    watched = execute(sys.executable, "-m", "benchmarks.watch", *command, **environment)
    return Process(**json.loads(watched))


def supervox(*arguments: object, **environment: object) -> Process:
    return process(sys.executable, "-m", "supervox", *arguments, **environment)


def isolated(function: Callable[..., object], *arguments: object) -> Process:
    """Call a module's function in a process of its own. Arguments and result travel as JSON."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as call; "
        "print(json.dumps(call(*json.loads(sys.argv[1]))))"
    )
    return process(sys.executable, "-c", code, json.dumps(arguments, default=str))
