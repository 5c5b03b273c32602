"""Frames and fixed-length vectors, written for other tools."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np

from supervox import compute
from supervox.compute import cache
from supervox.corpus.frames import write_arrays
from supervox.corpus.lists import ListSource, read_recordings
from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError
from supervox.frontend import store
from supervox.frontend.pipeline import BANDWIDTHS, Source
from supervox.frontend.store import Features
from supervox.methods.base import Method
from supervox.model.ensemble import Ensemble
from supervox.model.model import Model
from supervox.model.recipe import Recipe
from supervox.model.subsystem import Subsystem
from supervox.model.training import choose_rate


@dataclass(frozen=True)
class Exported:
    recordings: int
    dimensions: int
    rate: int  # 0 for ready-made frames


def export(
    recordings: ListSource,
    path: str | os.PathLike[str],
    system: Model | Recipe,
    *,
    vectors: bool = False,
    subsystem: int | None = None,
    rate: int | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    cluster: Any = None,
) -> Exported:
    """Write each recording's frames of speech, or its vector, to an .npz or a Kaldi ark.

    Of a fusion, the frames are its first subsystem's and the vectors are all of theirs end to end,
    unless `subsystem` chooses. A model with several rates uses its lowest, unless `rate` chooses.
    """
    listed = read_recordings(recordings, channel=channel)
    with compute.using(jobs=jobs, cluster=cluster), cache.job() as folder:
        if isinstance(system, Model):
            ensemble = _ensemble(system, rate, listed)
            rate, parts = ensemble.rate, _chosen(ensemble.subsystems, subsystem)
            parts = _with_vectors(parts) if vectors else parts[:1]
            frontends = [part.recipe.frontend for part in parts]
        elif vectors:
            raise SupervoxError("vectors come from a trained model; name one with --model")
        else:
            recipe = msgspec.structs.replace(system, rate=rate or system.rate)
            rate = choose_rate(recipe, listed, folder)
            frontends = [_chosen(recipe.at(rate).subsystems, subsystem)[0].frontend]
        sources = {Source(frontend.static, rate) for frontend in frontends}
        make = (
            partial(_vector, parts, rate)
            if vectors
            else partial(Features.frames, frontend=frontends[0], rate=rate)
        )
        widths = []

        def items() -> Iterator[tuple[str, np.ndarray]]:  # lazy, so a bad `path` is refused first
            for name, array in _arrays(listed, sources, make, folder, skip_bad):
                widths.append(array.shape[-1])
                yield name, array

        return Exported(write_arrays(path, items()), max(widths), rate)


def _ensemble(model: Model, rate: int | None, recordings: Sequence[Recording]) -> Ensemble:
    """The choice must not follow the audio: arrays from two lists have to be comparable."""
    by_rate = {ensemble.rate: ensemble for ensemble in reversed(model.ensembles)}
    model.require_own_kind(recordings)
    if rate and rate not in by_rate:
        rates = " and ".join(
            f"{each} Hz" if each else "ready-made frames" for each in sorted(by_rate)
        )
        raise SupervoxError(f"the model works on {rates}, not {rate} Hz; leave --rate out")
    return by_rate[rate or min(by_rate)]


def _chosen(subsystems: Sequence[Any], index: int | None) -> Sequence[Any]:
    if index is not None and not 0 <= index < len(subsystems):
        raise SupervoxError(f"subsystems count from 0 to {len(subsystems) - 1}, not {index}")
    return subsystems if index is None else [subsystems[index]]


def _with_vectors(subsystems: Sequence[Subsystem]) -> list[Subsystem]:
    able = [each for each in subsystems if each.recipe.method_class.vectors is not Method.vectors]
    if not able:
        raise SupervoxError(
            "this model has no fixed-length vectors; use glds, supervector-svm, ivector or a "
            "factor analyser"
        )
    return able


def _vector(subsystems: Sequence[Subsystem], rate: int, features: Features) -> np.ndarray:
    try:
        parts = [
            each.vectors(features.statics(Source(each.recipe.frontend.static, rate)))
            for each in subsystems
        ]
    except SupervoxError as error:
        raise SupervoxError(f"{features.recording.path}: {error}") from error
    return np.concatenate(parts, dtype=np.float32)


def _arrays(
    recordings: Sequence[Recording],
    sources: set[Source],
    make: Callable[[Features], np.ndarray],
    folder: cache.Cache,
    skip_bad: bool,
) -> Iterator[tuple[str, np.ndarray]]:
    found, problems = store.extract(recordings, dict.fromkeys(BANDWIDTHS, sources), folder)
    usable = [features for features in found if features]
    store.report(usable, problems, skip_bad and bool(usable))
    arrays = compute.each(make, usable, label="Writing")
    yield from zip((features.recording.id for features in usable), arrays, strict=True)
