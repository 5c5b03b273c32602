"""Installing each peer in an environment of its own, and calling `in_peer` functions there."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from benchmarks.timing import ONE_THREAD, execute

# Packages from conda-forge, and then pip's arguments.
_PACKAGES = {
    "kaldi": ("kaldi=*=cpu*", ""),
    "sidekit": (
        "libblas=*=*openblas "  # as we and Kaldi have; MKL is far slower on AMD processors
        "python=3.11 pip pytorch=*=cpu* torchaudio=*=cpu* numpy=1.23.5 matplotlib-base=3.8 "
        "pandas<2.2 scipy h5py scikit-learn pysoundfile tqdm pyyaml six",
        "--no-deps sidekit==1.4.3.2",
    ),
    "bob": ("", "bob.learn.em scikit-learn==1.5.2"),
    "resemblyzer": ("", "torch==2.13.0 resemblyzer setuptools<80"),
}


@cache
def programs(peer: str) -> Path | None:
    """The peer's `bin` folder, installed on first use; None if it cannot be."""
    home = os.environ.get("SUPERVOX_PEERS") or platformdirs.user_cache_dir("supervox-peers")
    prefix = Path(home).expanduser().resolve() / peer
    conda, pip = (text.split() for text in _PACKAGES[peer])
    if not (prefix / ".installed").exists():
        print(f"Installing {peer} in {prefix}", file=sys.stderr)
        try:
            if not conda:
                execute(sys.executable, "-m", "venv", prefix)
            elif shutil.which("micromamba"):
                action = "install" if (prefix / "conda-meta").exists() else "create"
                execute("micromamba", action, "-y", "-p", prefix, "-c", "conda-forge", *conda)
            else:
                raise RuntimeError("it needs micromamba on the PATH")
            if pip:
                execute(prefix / "bin" / "python", "-m", "pip", "install", *pip)
        except RuntimeError as error:
            print(f"{peer} is missing: {error}", file=sys.stderr)
            return None
        (prefix / ".installed").touch()
    return prefix / "bin"


def call(peer: str | None, function: Callable[..., Any], **arrays: Any) -> Any:
    """`function(**arrays)` in the peer's Python, or for None in ours; None if it is missing."""
    folder = programs(peer) if peer else Path(sys.executable).parent
    if folder is None:
        return None
    python = folder / "python" if peer else sys.executable
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        command = python, "-m", "benchmarks.in_peer", function.__name__, file.name
        return json.loads(execute(*command, **ONE_THREAD).splitlines()[-1])
