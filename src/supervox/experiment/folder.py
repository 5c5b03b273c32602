"""The output folder, which knows its own files and what they were made from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from supervox.compute.files import replacing, sha256
from supervox.errors import SupervoxError

_STATE = ".experiment.json"


class _Step(msgspec.Struct):
    key: str
    files: dict[str, str | None]  # their SHA-256, by path within the folder
    facts: dict[str, Any]


class _State(msgspec.Struct):
    version: int = 1
    owned: set[str] = msgspec.field(default_factory=set)
    steps: dict[str, _Step] = msgspec.field(default_factory=dict)


class Folder:
    """Only files that an experiment wrote here are ever replaced or removed."""

    def __init__(self, path: Path) -> None:
        self.path, self._state = path, _State()
        if (path / _STATE).exists():
            try:
                self._state = msgspec.json.decode((path / _STATE).read_bytes(), type=_State)
            except msgspec.DecodeError as error:
                raise SupervoxError(f"{path / _STATE}: is damaged; use another folder") from error

    def claim(self, *names: str) -> None:
        """Call before writing these files."""
        for name in names:
            if name not in self._state.owned and (self.path / name).exists():
                raise SupervoxError(
                    f"{self.path / name}: was not written by an experiment, and would be lost; "
                    "move it, or choose another folder"
                )
        self._state.owned.update(names)
        self._save()

    def write(self, name: str, content: bytes) -> None:
        with replacing(self.path / name, durable=False) as temporary:
            temporary.write_bytes(content)

    def finished(self, step: str, key: str) -> dict[str, Any] | None:
        """The facts of a step, if it was done from the same inputs and its files are intact."""
        done = self._state.steps.get(step)
        if done is None or done.key != key:
            return None
        intact = all(sha256(self.path / name) == known for name, known in done.files.items())
        return done.facts if intact else None

    def finish(self, step: str, key: str, names: list[str], facts: dict[str, Any]) -> None:
        """Record a step, and remove the files that only its earlier run made."""
        earlier = self._state.steps[step].files if step in self._state.steps else {}
        for name in earlier.keys() - set(names):
            path = (self.path / name).resolve()
            if path.is_relative_to(self.path.resolve()) and sha256(path) == earlier[name]:
                path.unlink(missing_ok=True)
            self._state.owned.discard(name)
        self._state.steps[step] = _Step(key, {n: sha256(self.path / n) for n in names}, facts)
        self._save()

    def _save(self) -> None:
        with replacing(self.path / _STATE) as temporary:
            temporary.write_bytes(msgspec.json.encode(self._state))


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """For one run at a time."""
    lock = FileLock(path / ".experiment.lock", timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise SupervoxError(f"{path}: another experiment is running there; wait for it") from error
    except OSError as error:
        raise SupervoxError(
            f"{path}: cannot hold the results: {error.strerror}; name another folder"
        ) from error
    try:
        yield Folder(path)
    finally:
        lock.release()
