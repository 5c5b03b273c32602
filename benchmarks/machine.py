"""The hardware and libraries that the figures belong to."""

import platform
import re
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

import supervox
from benchmarks.timing import CORES, fastest
from supervox import compute


@cache
def product_rate() -> float:
    """Operations a second of large float32 products: the better of BLAS's threads and ours."""
    size = 2048
    matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
    factors, outputs = [matrix] * CORES, np.empty((CORES, size, size), np.float32)
    threaded = fastest(lambda: list(map(np.matmul, factors, factors, outputs)))
    apart = fastest(lambda: list(compute.each(np.matmul, factors, factors, outputs)))
    return 2 * size**3 * CORES / min(threaded, apart)


def describe() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.machine()
    libraries = {
        f"{library['internal_api']} {library['version']}, kernel {library.get('architecture')}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    return {
        "hardware": f"{processor}, {CORES} cores, {psutil.virtual_memory().total / 1e9:.0f} GB",
        "software": f"supervox {supervox.__version__}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, {platform.system()}",
        "BLAS": "; ".join(sorted(libraries)),
        "float32 matrix product": f"{product_rate() / 1e9:.0f} GFLOP/s",
    }
