"""Labelled recordings whose features are in the cache, ready to train or calibrate on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from supervox.frontend.augmentation import UNALTERED, Copy
from supervox.frontend.pipeline import Source
from supervox.frontend.settings import FrontEnd
from supervox.frontend.store import Features
from supervox.methods.background import Background, Excerpt


@dataclass(frozen=True)
class Population:
    features: Sequence[Features]

    @cached_property
    def speakers(self) -> np.ndarray:
        """A number for each recording's speaker; one without a label is its own speaker."""
        names = [
            (f.recording.speaker or "", "" if f.recording.speaker else f.recording.id)
            for f in self.features
        ]
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        return np.array([numbers[name] for name in names])

    @cached_property
    def genders(self) -> dict[int, str]:
        """Of the speakers for whom any recording gives one."""
        pairs = zip(self.speakers.tolist(), self.features, strict=True)
        return {speaker: f.recording.gender for speaker, f in pairs if f.recording.gender}

    @property
    def sketches(self) -> np.ndarray:
        return np.array([list(features.speech.sketch) for features in self.features], np.uint8)

    def describe(self) -> str:
        seconds = sum(features.speech.seconds for features in self.features)
        amount = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
        speakers = len({features.recording.speaker for features in self.features} - {None})
        whose = f" of {speakers} speakers" if speakers else ""
        return f"{len(self.features):,} recordings{whose}, {amount} of speech"

    def background(
        self, frontend: FrontEnd, rate: int, copies: Sequence[Copy] = (UNALTERED,)
    ) -> Background:
        """Each speed other than the first gives the speakers new numbers."""
        speeds = list(dict.fromkeys(copy.speed for copy in copies))
        count, excerpts = int(self.speakers.max()) + 1, []
        for copy in copies:
            source = Source(frontend.static, rate, copy)
            excerpts += [
                Excerpt(
                    f"{features.key} {frontend} {rate} {copy}",
                    partial(features.frames, frontend, rate, copy),
                    len(features.statics(source)),
                    speaker + count * speeds.index(copy.speed),
                    self.genders.get(speaker),
                    speaker,
                )
                for features, speaker in zip(self.features, self.speakers.tolist(), strict=True)
            ]
        excerpts.sort(key=lambda excerpt: excerpt.speaker)
        return Background(excerpts, self.features[0].cache)
