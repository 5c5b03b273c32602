"""A list of recordings and a recipe become a model."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from supervox import __version__, compute
from supervox.compute import cache
from supervox.corpus.lists import ListSource, read_recordings
from supervox.corpus.recording import Recording
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend import store
from supervox.frontend.cepstra import design
from supervox.frontend.pipeline import BANDWIDTHS, Source
from supervox.model import folds
from supervox.model.ensemble import Ensemble
from supervox.model.fitting import Trainer
from supervox.model.model import Model, Provenance
from supervox.model.population import Population
from supervox.model.recipe import Recipe, load_recipe, require_effect

_RATE_SAMPLE = 32


def list_name(source: ListSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the list"


def train(
    recordings: ListSource,
    system: str | os.PathLike[str] | Recipe = "default",
    *,
    settings: Mapping[str, Any] | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    cluster: Any = None,
) -> Model:
    """Train a built-in system, or the one in a TOML file, on a list of background recordings."""
    recipe = load_recipe(system, settings)
    listed = read_recordings(recordings, channel=channel)
    with compute.using(jobs=jobs, cluster=cluster), cache.job() as folder:
        rate = choose_rate(recipe, listed, folder)
        require_effect(recipe, rate, settings or {})
        population = read_population(listed, sources(recipe, rate), folder, skip_bad)
        try:
            return _train(recipe, population, rate)
        except SupervoxError as error:
            raise SupervoxError(f"{list_name(recordings)}: {error}") from error


def sources(recipe: Recipe, rate: int) -> set[Source]:
    """The cepstra that training needs."""
    return {
        Source(subsystem.frontend.static, rate, copy)
        for subsystem in recipe.at(rate).subsystems
        for copy in subsystem.augment.copies
    }


def choose_rate(recipe: Recipe, recordings: Sequence[Recording], folder: cache.Cache) -> int:
    """8 kHz if a third of a sample is narrowband, otherwise 16 kHz; 0 for ready-made frames."""
    kinds = {recording.frames is not None: recording for recording in recordings}
    if len(kinds) > 1:
        raise SupervoxError(
            f"{kinds[True].path} holds frames and {kinds[False].path} audio; list only one kind"
        )
    if True in kinds:
        return 0
    rate: int = recipe.rate
    if not rate:
        sample = recordings[:: -(-len(recordings) // _RATE_SAMPLE)]
        found = Counter(f.speech.bandwidth for f in store.extract(sample, {}, folder)[0] if f)
        rate = 8000 if 2 * found["narrow"] >= found["wide"] else 16000
    for source in sources(recipe, rate):
        design(source.settings, rate)  # an impossible band is the recipe's fault, not each file's
    return rate


def read_population(
    recordings: Sequence[Recording], wanted: set[Source], folder: cache.Cache, skip_bad: bool
) -> Population:
    found, problems = store.extract(recordings, dict.fromkeys(BANDWIDTHS, wanted), folder)
    features = [each for each in found if each]
    if features and recordings[0].frames:
        widths = [each.statics(next(iter(wanted))).shape[1] for each in features]
        usual = Counter(widths).most_common(1)[0][0]
        for each, width in zip(features, widths, strict=True):
            if width != usual:
                cause = f"its frames have {width} dimensions and the others' {usual}"
                problems[each.recording.id] = f"{each.recording.path}: {cause}"
        features = [each for each in features if each.recording.id not in problems]
    store.report(features, problems, skip_bad and bool(features))
    # The order of a list's rows must not change the model.
    return Population(sorted(features, key=lambda each: each.recording.id))


def _train(recipe: Recipe, population: Population, rate: int) -> Model:
    simulated = any(each.augment.channels for each in recipe.at(rate).subsystems)
    if simulated and len(set(population.speakers)) == len(population.features):
        warnings.warn(
            "no speaker has two recordings, so channels are learned from simulated ones alone; "
            "give a `speaker` column and several recordings of each",
            SupervoxWarning,
            stacklevel=3,
        )
    # UBMs that cut the space differently make different errors, so each gets a seed of its own.
    seeded = enumerate(recipe.at(rate).subsystems, recipe.seed)
    trainers = [Trainer.start(each, population, rate, seed) for seed, each in seeded]
    ensemble = Ensemble(rate, [trainer.fit() for trainer in trainers])
    calibration = "not calibrated: none was asked for"
    if recipe.calibration.enabled:

        def without(speakers: frozenset[int]) -> Ensemble:
            with warnings.catch_warnings(action="ignore", category=SupervoxWarning):
                return Ensemble(rate, [trainer.fit(speakers) for trainer in trainers])

        try:
            planned = folds.plan(population, recipe.calibration, recipe.seed)
            trials = folds.score_folds(planned, without)
            ensemble = replace(ensemble, calibrations=folds.calibrations(trials))
            calibration = f"calibrated on {len(planned)} held-out folds of those speakers"
        except SupervoxError as error:
            calibration = f"not calibrated: {error}"
            warnings.warn(
                f"the model's scores stay raw, {calibration}", SupervoxWarning, stacklevel=3
            )
    provenance = Provenance(population.describe(), calibration, __version__)
    return Model(recipe, [ensemble], provenance, population.sketches)
