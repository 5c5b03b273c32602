"""BLAS is held to one thread while ours run: small products on nested threads are very slow."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_holders = 0
_limit = ExitStack()


@cache
def _libraries(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds; only SciPy, which brings its own, adds to them."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded() -> Iterator[None]:
    """The limit is the whole process's, so the last holder to leave lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
