"""Training one subsystem: its UBMs once, and all else again for each set of held-out speakers."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from supervox.errors import SupervoxWarning
from supervox.gmm.em import UbmSettings, train_ubm
from supervox.gmm.mixture import GMM
from supervox.methods.background import Background
from supervox.model.cohort import FEWEST_SPEAKERS, Cohort
from supervox.model.population import Population
from supervox.model.recipe import SubsystemRecipe
from supervox.model.subsystem import GENDERS, Subsystem


@dataclass(frozen=True)
class Trainer:
    recipe: SubsystemRecipe  # with the sizes that the data supports
    ubms: dict[str | None, GMM | None]  # by gender
    background: Background
    enlarged: Background  # with the recipe's copies, which only the method learns from
    seed: int

    @classmethod
    def start(
        cls, recipe: SubsystemRecipe, population: Population, rate: int, seed: int
    ) -> "Trainer":
        background = population.background(recipe.frontend, rate)
        uses_ubm = recipe.method_class.uses_ubm
        by_gender = uses_ubm and recipe.ubm.by_gender and _has_both_genders(population)
        settings = msgspec.structs.replace(recipe.ubm, by_gender=by_gender)
        ubms: dict[str | None, GMM | None] = {None: None}
        if uses_ubm:
            samples = {
                gender: replace(background, gender=gender).frame_shards(settings.max_frames, seed)
                for gender in (GENDERS if by_gender else [None])
            }
            settings = _supported(settings, min(frames for _, frames in samples.values()))
            ubms = {
                key: train_ubm(*sample, settings, background.cache)
                for key, sample in samples.items()
            }
        enlarged = population.background(recipe.frontend, rate, recipe.augment.copies)
        return cls(msgspec.structs.replace(recipe, ubm=settings), ubms, background, enlarged, seed)

    def fit(self, without: frozenset[int] = frozenset()) -> Subsystem:
        kind, settings, branches = self.recipe.method_class, self.recipe.method_settings, []
        for gender, ubm in self.ubms.items():
            impostors, unseen = replace(self.background, gender=gender, without=without), without
            if kind.uses_negatives and self.recipe.normalisation.kind != "none":
                # A third of the speakers form the cohort, and the others are the negatives.
                speakers = np.unique(impostors.speakers[impostors.rows])
                speakers = np.random.default_rng(self.seed).permutation(speakers).tolist()
                cut = min(max(len(speakers) // 3, FEWEST_SPEAKERS), len(speakers) - 1)
                impostors = replace(impostors, without=without | set(speakers[cut:]))
                unseen = without | set(speakers[:cut])
            blank = kind(settings, ubm, {})
            data = replace(
                self.enlarged, gender=gender, without=unseen, summariser=blank.summariser()
            )
            method = kind(settings, ubm, blank.train(data, self.seed))
            branches.append(Cohort.build(self.recipe.normalisation, method, impostors, self.seed))
        return Subsystem(self.recipe, self.background.excerpts[0].load().shape[1], branches)


def _has_both_genders(population: Population) -> bool:
    counts = Counter(population.genders.values())
    known = counts.total() > population.speakers.max() / 2
    if known and all(counts[gender] >= FEWEST_SPEAKERS for gender in GENDERS):
        return True
    message = "too few speakers of each gender are labelled, so the genders are pooled in one UBM"
    warnings.warn(message, SupervoxWarning, stacklevel=2)
    return False


def _supported(settings: UbmSettings, frames: int) -> UbmSettings:
    gaussians = settings.gaussians
    while gaussians > 1 and gaussians * settings.frames_per_gaussian > frames:
        gaussians //= 2
    if gaussians < settings.gaussians:
        message = (
            f"there is too little speech for {settings.gaussians} Gaussians; using {gaussians}"
        )
        warnings.warn(message, SupervoxWarning, stacklevel=2)
    return msgspec.structs.replace(settings, gaussians=gaussians)
