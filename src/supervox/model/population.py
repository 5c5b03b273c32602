"""Labelled recordings whose features are in the cache, ready to train or calibrate on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from supervox.frontend.pipeline import Source, finish
from supervox.frontend.settings import FrontEnd
from supervox.frontend.store import Features
from supervox.methods.background import Background, Excerpt


def _frames(features: Features, source: Source, frontend: FrontEnd, rows: slice) -> np.ndarray:
    return finish(features.statics(source)[rows], frontend)


@dataclass(frozen=True)
class Population:
    features: Sequence[Features]

    @cached_property
    def speakers(self) -> np.ndarray:
        """A number for each recording's speaker; an unlabelled recording is a speaker of its own."""
        names = [
            (f.recording.speaker or "", "" if f.recording.speaker else f.key) for f in self.features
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
        self, frontend: FrontEnd, rate: int, pieces: Sequence[float] = (0,)
    ) -> Background:
        """Every recording once for each of `pieces`: cut to about that many seconds, or whole."""
        source, excerpts = (frontend.static, rate), []
        for row in np.argsort(self.speakers, kind="stable"):
            features, speaker = self.features[row], int(self.speakers[row])
            frames = len(features.statics(source))
            for count in sorted(
                {max(1, round(features.speech.seconds / p)) if p else 1 for p in pieces}
            ):
                count = min(count, frames)
                for start, stop in (
                    (frames * i // count, frames * (i + 1) // count) for i in range(count)
                ):
                    excerpts.append(
                        Excerpt(
                            f"{features.key} {frontend} {rate} {start} {stop}",
                            partial(_frames, features, source, frontend, slice(start, stop)),
                            stop - start,
                            speaker,
                            self.genders.get(speaker),
                        )
                    )
        return Background(excerpts, self.features[0].cache)
