"""How much the service takes on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    upload_mb: int = 32  # of a whole request, in millions of bytes
    seconds: int = 300  # of each recording
    files: int = 16  # in one enrolment
    queue: int = 32  # requests that may wait, besides those being scored
    upload_seconds: float = 120  # for a request to arrive
