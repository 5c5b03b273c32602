"""What requests and replies hold. The OpenAPI description is made from these."""

from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel, Field

from supervox.gallery import Speaker
from supervox.service.limits import Limits


class Reading(BaseModel, extra="forbid"):  # a mistyped threshold must not pass unnoticed
    channel: int | None = Field(None, ge=1, description="The channel to use of every file.")


class Deciding(Reading):
    threshold: float | None = Field(None, description="Accept at or above this score.")
    false_accept_rate: float | None = Field(
        None, gt=0, lt=1, description="Or set the threshold for this rate."
    )


class EnrollForm(Reading):
    name: str = Field(min_length=1, description="The speaker's name.")
    files: list[UploadFile] = Field(
        min_length=1, description="Their recordings; repeat the field for several."
    )
    force: bool = Field(False, description="Add recordings that seem to be of someone else.")


class VerifyForm(Deciding):
    name: str = Field(min_length=1, description="Who the speaker claims to be.")
    file: UploadFile = Field(description="The recording in question.")


class IdentifyForm(Deciding):
    file: UploadFile = Field(description="The recording in question.")
    top: int = Field(5, ge=1, le=100, description="How many candidates to return.")


class CompareForm(Deciding):
    first: UploadFile = Field(description="The known speaker's recording.")
    second: UploadFile = Field(description="The recording in question.")


class Heard(BaseModel):
    """What was found in an uploaded recording."""

    seconds: float = Field(description="Of speech.")
    bandwidth: str
    segments: list[tuple[float, float]] = Field(description="Where the speech is, in seconds.")
    flaws: list[str] = Field(description="Such as a truncation.")


class Evidence(BaseModel):
    accepted: bool
    llr: float | None = Field(description="The natural-log likelihood ratio, if calibrated.")
    log10_lr: float | None
    score: float = Field(description="The llr if there is one, otherwise the raw score.")
    threshold: float
    sentence: str = Field(description="The evidence in words.")
    seconds: tuple[float, float] = Field(description="Of speech: the enrolment's and the test's.")
    bandwidths: tuple[str, str]


class Verdict(Evidence):
    recordings: list[Heard]
    model: dict[str, Any]


class Candidate(Evidence):
    speaker: str


class Ranking(BaseModel):
    speaker: str | None = Field(description="Null for nobody known.")
    threshold: float | None = Field(description="Null if nobody is enrolled.")
    candidates: list[Candidate] = Field(description="The best first.")
    searched: int = Field(description="How many speakers were scored.")
    unscored: list[str] = Field(description="Those whom the model cannot score against it.")
    extrapolated: bool = Field(description="The gallery is larger than calibration supports.")
    caveats: list[str] = Field(description="The last two, in words.")
    recordings: list[Heard]
    model: dict[str, Any]


class Enrolled(BaseModel):
    speaker: Speaker
    added: int = Field(description="Recordings; the others were there already.")
    recordings: list[Heard]


class Roster(BaseModel):
    speakers: list[Speaker]


class Forgotten(BaseModel):
    forgotten: str


class Info(BaseModel):
    model: dict[str, Any]
    limits: Limits


class Health(BaseModel):
    status: str


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy.")
