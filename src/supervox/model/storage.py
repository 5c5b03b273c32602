"""The model file: safetensors, with one JSON document as its metadata. Nothing is unpickled."""

import json
import os
import zlib
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from supervox.compute.arrays import Arrays, flatten, nest, part, unflatten
from supervox.errors import SupervoxError
from supervox.model.ensemble import Condition, Ensemble
from supervox.model.model import Model, Provenance
from supervox.model.recipe import Recipe, SubsystemRecipe
from supervox.model.subsystem import Subsystem
from supervox.scoring.calibration import Calibration

FORMAT = 1
MOST_BYTES = 4 << 30
STARTER = Path(__file__).parent.parent / "starter.svx"


class _StoredEnsemble(msgspec.Struct):
    rate: int
    subsystems: list[tuple[SubsystemRecipe, int]]  # with the sizes really used, and the dimensions
    calibrations: list[tuple[Condition, Calibration]]


class _Document(msgspec.Struct):
    recipe: Recipe
    provenance: Provenance
    ensembles: list[_StoredEnsemble]


def _checksum(document: str, flat: Arrays) -> int:
    checksum = zlib.crc32(document.encode())
    for name, array in sorted(flat.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def to_bytes(model: Model) -> bytes:
    ensembles = [
        _StoredEnsemble(
            ensemble.rate,
            [(subsystem.recipe, subsystem.dimensions) for subsystem in ensemble.subsystems],
            list(ensemble.calibrations.items()),
        )
        for ensemble in model.ensembles
    ]
    document = msgspec.json.encode(_Document(model.recipe, model.provenance, ensembles)).decode()
    parts = {
        f"{e}/{s}": subsystem.arrays
        for e, ensemble in enumerate(model.ensembles)
        for s, subsystem in enumerate(ensemble.subsystems)
    }
    flat = flatten(nest(parts) | {"sketches": model.sketches})
    if sum(array.nbytes for array in flat.values()) > MOST_BYTES - (1 << 24):
        raise SupervoxError("the model is over the limit of 4 GiB; lower its sizes or its cohort")
    envelope = {"format": FORMAT, "checksum": _checksum(document, flat), "model": document}
    return safetensors.numpy.save(flat, {"supervox": json.dumps(envelope)})


def from_bytes(data: bytes, name: str = "the model") -> Model:
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        envelope = json.loads(header["__metadata__"]["supervox"])
        newer = envelope["format"] > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise SupervoxError(f"{name}: not a supervox model, or its start is damaged") from error
    if newer:
        raise SupervoxError(
            f"{name}: written in format {envelope['format']} by a newer version of supervox, "
            f"and this one reads up to {FORMAT}; upgrade supervox"
        )
    try:
        flat = safetensors.numpy.load(data)
        if envelope["checksum"] != _checksum(envelope["model"], flat):
            raise ValueError("its checksum does not match")
        return _assembled(msgspec.json.decode(envelope["model"], type=_Document), unflatten(flat))
    except Exception as error:  # whatever a damaged file trips over
        raise SupervoxError(f"{name}: the model is damaged ({error}); copy it again") from error


def _assembled(document: _Document, arrays: Arrays) -> Model:
    ensembles = [
        Ensemble(
            stored.rate,
            [
                Subsystem.from_arrays(recipe, dimensions, part(arrays, f"{e}/{s}"))
                for s, (recipe, dimensions) in enumerate(stored.subsystems)
            ],
            dict(stored.calibrations),
        )
        for e, stored in enumerate(document.ensembles)
    ]
    return Model(document.recipe, ensembles, document.provenance, arrays["sketches"])


@cache
def _starter() -> Model:
    return load(STARTER)


def locate(path: str | os.PathLike[str]) -> Path:
    """The word `starter` names the starter model, unless a file has that name."""
    return STARTER if path == "starter" and not Path(path).is_file() else Path(path)


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a model file; without a path, the starter model that ships with supervox."""
    if path is None:
        return _starter()
    path = locate(path)
    try:
        if not path.is_file():
            raise SupervoxError(f"{path}: there is no such model file; `supervox train` makes one")
        if path.stat().st_size > MOST_BYTES:
            raise SupervoxError(f"{path}: larger than a model can be (4 GiB)")
        return from_bytes(path.read_bytes(), str(path))
    except OSError as error:
        raise SupervoxError(f"{path}: cannot be read: {error.strerror}") from error
