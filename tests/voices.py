"""Synthetic recordings of people whom no test model was trained on."""

import io
import wave
from functools import cache

from supervox.synthetic import speak


@cache
def voice(speaker, take=0, *, seconds=4, rate=16000):
    """A WAV file's bytes. All of a speaker's takes are of one session."""
    samples = speak(500 + speaker, take=take, seconds=seconds, rate=rate)
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return buffer.getvalue()
