"""What a gallery lets in: names, recordings, and a new model for those who are enrolled."""

import math
import unicodedata
import warnings
from collections.abc import Mapping, Sequence

from supervox.compute.arrays import part
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.frontend.pipeline import BANDWIDTHS, Analysis
from supervox.gallery.errors import WrongSpeakerError
from supervox.model.model import Model
from supervox.model.speakers import Speakers, Summary

LONGEST_NAME = 200
# Ten times as likely from someone else. A model's ratios go no lower than 1 in 20 if it was
# calibrated on the fewest speakers allowed, so every calibrated model can refuse.
CLEARLY_ANOTHER = -math.log(10)


def tidy_name(name: str) -> str:
    """The same name however its accents were typed, without spaces around it."""
    tidy = unicodedata.normalize("NFC", name).strip() if isinstance(name, str) else ""
    if not 0 < len(tidy) <= LONGEST_NAME or {"Cc", "Cs"} & set(map(unicodedata.category, tidy)):
        raise SupervoxError(
            f"{name!r:.60} cannot be a name; give text of 1 to {LONGEST_NAME} characters, "
            "with no control characters"
        )
    return tidy


def refuse_strangers(
    model: Model, name: str, known: Sequence[Summary], new: Mapping[Summary, Analysis]
) -> None:
    """Test new recordings against those enrolled, or if there are none, against the longest."""
    tests, whom = dict(new), repr(name)
    if not known:
        known = [max(new, key=lambda summary: summary.speech.seconds)]
        whom = f"the speaker of {tests.pop(known[0]).name}"
    if not tests:
        return
    if not model.calibrated:
        message = f"an uncalibrated model cannot check that the recordings are all of {name!r}"
        warnings.warn(message, SupervoxWarning, stacklevel=3)
        return
    speaker = model.enroll(known)
    for test in tests.values():
        if (llr := model.scores(speaker, test)[0]) < CLEARLY_ANOTHER:
            raise WrongSpeakerError(
                f"{test.name}: clearly not {whom} (log-likelihood ratio {llr:+.1f}), so nothing "
                "was enrolled; check the recording, or force it in if you are sure"
            )


def template_of(model: Model, name: str, summaries: Sequence[Summary]) -> Speakers:
    """The speaker's template, which must serve for every recording that the model can score."""
    for summary in summaries:
        if objection := model.objection(summary.speech, None):
            raise SupervoxError(f"{name!r}: {objection}")
        if model.calibrated and model.in_background(summary.speech):
            raise SupervoxError(
                f"{name!r}: a recording of theirs is in the model's own background, so their "
                "likelihood ratios would be biased; calibrate without the enrolled recordings"
            )
    enrolled = model.enroll(summaries)
    routes = filter(None, (model.route(enrolled.bandwidth, test) for test in BANDWIDTHS))
    if not all(part(enrolled.arrays, ensemble) for ensemble, _ in routes):
        raise SupervoxError(
            f"{name!r}: this model needs statistics that were not kept; forget and enrol them again"
        )
    return enrolled
