"""Enrolled speakers on disk."""

from supervox.gallery.errors import StorageError, UnknownSpeakerError, WrongSpeakerError
from supervox.gallery.gallery import Enrolment, Gallery
from supervox.gallery.identification import Identification
from supervox.gallery.records import Speaker

__all__ = [
    "Enrolment",
    "Gallery",
    "Identification",
    "Speaker",
    "StorageError",
    "UnknownSpeakerError",
    "WrongSpeakerError",
]
