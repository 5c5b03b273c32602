"""The refusals that a gallery's caller may want to tell apart."""

from supervox.errors import SupervoxError


class UnknownSpeakerError(SupervoxError):
    """Nobody of that name is enrolled."""


class WrongSpeakerError(SupervoxError):
    """A recording to enrol is clearly of someone else."""


class StorageError(SupervoxError):
    """The file is busy, damaged or cannot be written. The request itself may be sound."""
