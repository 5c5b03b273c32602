"""Any source of sound becomes one channel of samples at 8 or 16 kHz."""

from supervox.corpus.audio.limits import TooLongError
from supervox.corpus.audio.reading import Audio, AudioSource, read_audio

__all__ = ["Audio", "AudioSource", "TooLongError", "read_audio"]
