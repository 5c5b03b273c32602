"""The disk cache of features, statistics and checkpoints, named by what they were made from."""

import json
import mmap
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy

from supervox import __version__
from supervox.compute import progress
from supervox.compute.arrays import Arrays, digest, flatten, unflatten
from supervox.compute.files import replacing
from supervox.errors import SupervoxError

_Step = TypeVar("_Step")
_DEFAULT_GIGABYTES = 10.0
_CHECKPOINT_SECONDS = 10.0
_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I8": "i1", "I64": "<i8", "U8": "u1"}


@dataclass(frozen=True)
class Cache:
    """Entries are whole or absent. Without a `folder` they are kept in this object."""

    folder: Path | None = None
    _memory: dict[str, Arrays] = field(default_factory=dict, repr=False)

    def _path(self, key: str) -> Path:
        assert self.folder is not None
        name = digest(__version__, key)[:40]
        return self.folder / "entries" / name[:2] / f"{name}.safetensors"

    def read(self, key: str) -> Arrays | None:
        """Map an entry into memory, and mark it as in use; None if it is absent or damaged."""
        if self.folder is None:
            return self._memory.get(key)
        path = self._path(key)
        try:
            os.utime(path)
            with path.open("rb") as file:
                return unflatten(_views(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def write(self, key: str, arrays: Arrays) -> None:
        if self.folder is None:
            self._memory[key] = arrays
            return
        with replacing(self._path(key), durable=False) as temporary:
            temporary.write_bytes(safetensors.numpy.save(flatten(arrays)))

    def remember(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        arrays = self.read(key)
        if arrays is None:
            arrays = make()
            self.write(key, arrays)
        return arrays

    def iterate(
        self,
        key: str,
        start: Callable[[], Arrays],
        update: Callable[[Arrays, _Step], Arrays],
        steps: Sequence[_Step],
        label: str,
    ) -> Arrays:
        """Apply `update` for each step. A run that was killed goes on from its checkpoint."""
        saved = self.read(key) or {**start(), "#steps": np.array(0)}
        state = {name: np.array(array) for name, array in saved.items()}
        done, last_saved = int(state.pop("#steps")), time.monotonic()
        for index in progress.track(range(done, len(steps)), len(steps) - done, label):
            state = flatten(update(state, steps[index]))  # the layout that a checkpoint has
            if index + 1 == len(steps) or time.monotonic() - last_saved > _CHECKPOINT_SECONDS:
                self.write(key, {**state, "#steps": np.array(index + 1)})
                last_saved = time.monotonic()
        return state


def _views(data: mmap.mmap) -> Arrays:
    """The safetensors loader copies, which would cost more than an iteration's arithmetic."""
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data, np.uint8, end - begin, start + begin)
        .view(_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        for begin, end in [entry["data_offsets"]]
    }


@contextmanager
def job() -> Iterator[Cache]:
    """The user's cache, for one job. Nothing that the job reads or writes is evicted under it."""
    import platformdirs
    from filelock import FileLock

    folder = Path(os.environ.get("SUPERVOX_CACHE") or platformdirs.user_cache_dir("supervox"))
    folder = folder.expanduser().resolve()
    try:
        limit = float(os.environ.get("SUPERVOX_CACHE_GB") or _DEFAULT_GIGABYTES) * 1e9
        for name in ("entries", "jobs"):  # features of voices are personal data
            (folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    except ValueError as error:
        raise SupervoxError(f"SUPERVOX_CACHE_GB must be a number: {error}") from error
    except OSError as error:
        raise SupervoxError(
            f"{folder}: cannot hold the cache: {error.strerror}; set SUPERVOX_CACHE to a folder"
        ) from error
    lease, registry = folder / "jobs" / uuid.uuid4().hex, FileLock(folder / "jobs.lock")
    held = FileLock(lease)
    with registry:
        held.acquire()
    try:
        yield Cache(folder)
    finally:
        with registry:
            held.release()
            _trim(folder, limit)


def _trim(folder: Path, limit: float) -> None:
    """Evict the entries used longest ago, but none used since the oldest running job began."""
    from filelock import FileLock, Timeout

    oldest_job = float("inf")
    for lease in (folder / "jobs").iterdir():
        try:
            with FileLock(lease, timeout=0):
                pass
            lease.unlink(missing_ok=True)
        except Timeout:
            oldest_job = min(oldest_job, lease.stat().st_mtime)
    entries = []
    for path in (folder / "entries").glob("??/*.safetensors"):
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    excess = sum(size for _, size, _ in entries) - limit
    for used, size, path in sorted(entries) if excess > 0 else []:
        if excess <= 0 or used >= oldest_job:
            break
        with suppress(OSError):
            if path.stat().st_mtime < oldest_job:
                path.unlink()
                excess -= size
