"""Writing a file so that readers see the old one or the whole new one, and hashing one."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from supervox.errors import SupervoxError


def sha256(path: Path) -> str | None:
    """None for a pipe, whose bytes cannot be read again."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write to; it takes the place of `path` if the block succeeds."""
    target = Path(path)
    temporary = None
    try:
        if target.exists() and not target.is_file():  # /dev/stdout or a pipe; a folder fails below
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{uuid.uuid4().hex[:12]}{target.suffix}")
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        if durable:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise SupervoxError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if temporary is not None:
            temporary.unlink(missing_ok=True)
