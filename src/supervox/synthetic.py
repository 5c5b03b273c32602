"""Synthetic voices for the demo and the tests: source-filter speech with no words in it.

A pulse train (the glottis) and noise (breath and friction) are shaped, frame by frame, by moving
formants. A speaker fixes the anatomy and the vowels, a session the channel and the day's voice,
and a take what is said.
"""

import itertools
import os
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from supervox.compute.files import replacing
from supervox.corpus.recording import Gender

HOP = 0.016  # seconds between frames, which overlap by half
PITCH = {"f": 205.0, "m": 115.0}  # Hz
FORMANT_SCALE = {"f": 1.15, "m": 1.0}  # a shorter vocal tract has higher resonances
# The first three formants in Hz of /i/, /e/, /æ/, /a/, /o/, /u/, /ə/ and /r/, for a 17 cm tract.
VOWELS = np.array(
    [
        [280, 2250, 2950],
        [450, 1950, 2550],
        [680, 1700, 2450],
        [720, 1100, 2450],
        [500, 850, 2450],
        [320, 900, 2250],
        [500, 1450, 2500],
        [460, 1300, 1700],
    ]
)
UPPER_FORMANTS = np.array([3500, 4500, 5600, 6700])
FRICATIVES = np.array([3600, 5000, 6200])  # the centre of each hiss, in Hz
RIPPLES = 6  # cosines in a smooth random frequency response


@dataclass(frozen=True)
class Voice:
    """What sets one speaker apart."""

    pitch: float  # Hz
    vowels: np.ndarray  # (vowels, formants) in Hz
    fricatives: np.ndarray  # Hz
    tilt: float  # the glottal spectrum falls as frequency to this power
    breath: float  # noise amplitude in vowels, relative to the pulses
    pace: float  # multiplies every duration


def gender(speaker: int) -> Gender:
    """Even speakers are female and odd ones male."""
    return "m" if speaker % 2 else "f"


def speak(
    speaker: int,
    *,
    session: int = 0,
    take: int = 0,
    seconds: float = 5.0,
    rate: int = 16000,
    seed: int = 0,
) -> np.ndarray:
    """One recording as float32 samples. The same arguments always give the same samples."""
    voice = _voice(gender(speaker), np.random.default_rng([seed, 0, speaker]))
    day = np.random.default_rng([seed, 1, speaker, session])
    words = np.random.default_rng([seed, 2, speaker, session, take])

    hop, length = round(HOP * rate), round(seconds * rate)
    frames = length // hop + 2
    hertz = np.fft.rfftfreq(2 * hop, 1 / rate).astype(np.float32)
    voicing, friction, pitch, centre, formants = _articulate(voice, frames, words)
    pitch, formants = pitch * _near_one(day, 0.05), formants * _near_one(day, 0.008)

    tract = _resonances(hertz, formants, 60 + 0.04 * formants) * voicing[:, None]
    tract *= (1 + hertz / 500) ** -(voice.tilt + day.normal(0, 0.08))
    tract /= 1 + (hertz / 4500) ** 4  # as in real vowels, little is left up where fricatives are
    hiss = _resonances(hertz, centre[:, None], 0.3 * centre[:, None]) ** 2 * friction[:, None]
    pulses = _spectra(_pulses(np.repeat(pitch, hop) / rate), hop)
    noise = _spectra(words.standard_normal(frames * hop, dtype=np.float32), hop)
    spectra = tract * pulses + (voice.breath * tract + hiss) * noise
    speech = _overlap_add(spectra * _channel(hertz, day), hop)[:length]

    speech /= np.abs(speech).max(initial=1e-9)
    level, snr = day.uniform(0.1, 0.7), day.uniform(28, 45)
    room = np.sqrt(np.mean(speech**2)) * 10 ** (-snr / 20)
    return (level * (speech + room * words.standard_normal(length))).astype(np.float32)


def write_corpus(
    folder: str | os.PathLike[str],
    *,
    background_speakers: int = 40,
    eval_speakers: int = 10,
    sessions: int = 3,
    takes: int = 2,
    seconds: float = 5.0,
    rate: int = 16000,
    seed: int = 0,
) -> Path:
    """Write WAV files with `background.tsv`, `eval.tsv` and `eval-trials.tsv`; give the folder.

    The two lists share no speaker. Each take of an evaluation speaker's first session is tried
    against every take of the later sessions of each speaker of that gender.
    """
    root = Path(folder)
    evaluated = range(background_speakers, background_speakers + eval_speakers)
    for part, speakers in ("background", range(background_speakers)), ("eval", evaluated):
        rows = [("id", "path", "speaker", "session", "gender")]
        for speaker, session, take in itertools.product(speakers, range(sessions), range(takes)):
            name, label = _id(speaker, session, take), f"s{speaker:03d}"
            path = f"{part}/{label}/{session}/{name}.wav"
            samples = speak(
                speaker, session=session, take=take, seconds=seconds, rate=rate, seed=seed
            )
            write_wav(root / path, samples, rate)
            rows.append((name, path, label, str(session), gender(speaker)))
        _write_table(root / f"{part}.tsv", rows)

    trials = [
        (_id(claimed, 0, first), _id(actual, session, take), "non" * (claimed != actual) + "target")
        for claimed, first in itertools.product(evaluated, range(takes))
        for actual, session, take in itertools.product(evaluated, range(1, sessions), range(takes))
        if gender(claimed) == gender(actual)
    ]
    _write_table(root / "eval-trials.tsv", [("enrol", "test", "label"), *trials])
    return root


def write_wav(path: str | os.PathLike[str], samples: np.ndarray, rate: int) -> None:
    """Write one channel of samples between -1 and 1 as a 16-bit WAV file."""
    with replacing(path, durable=False) as temporary, wave.open(str(temporary), "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes(np.rint(np.clip(samples, -1, 1) * 32767).astype(np.int16).tobytes())


def _id(speaker: int, session: int, take: int) -> str:
    return f"s{speaker:03d}-{session}-{take}"


def _write_table(path: Path, rows: list) -> None:
    with replacing(path, durable=False) as temporary:
        temporary.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")


def _near_one(rng: np.random.Generator, spread: float, size: tuple[int, ...] = ()) -> np.ndarray:
    return np.exp(rng.normal(0, spread, size))


def _voice(gender: Gender, rng: np.random.Generator) -> Voice:
    scale = FORMANT_SCALE[gender] * _near_one(rng, 0.05)
    upper = np.tile(UPPER_FORMANTS * _near_one(rng, 0.04, UPPER_FORMANTS.shape), (len(VOWELS), 1))
    return Voice(
        pitch=PITCH[gender] * float(_near_one(rng, 0.13)),
        vowels=scale * np.hstack([VOWELS * _near_one(rng, 0.08, VOWELS.shape), upper]),
        fricatives=scale * FRICATIVES * _near_one(rng, 0.07, FRICATIVES.shape),
        tilt=rng.uniform(1.0, 1.5),
        breath=rng.uniform(0.05, 0.25),
        pace=rng.uniform(0.85, 1.15),
    )


def _articulate(voice: Voice, frames: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Voicing, friction, pitch, the fricative's centre and the formants, for each frame."""
    times, targets, now, index = [], [], 0.0, rng.integers(len(VOWELS))
    while now <= frames * HOP:
        index = (index + rng.integers(1, len(VOWELS))) % len(VOWELS)  # never twice running
        vowel = voice.vowels[index] * _near_one(rng, 0.02, voice.vowels.shape[1:])
        pitch, centre = voice.pitch * _near_one(rng, 0.1), rng.choice(voice.fricatives)
        stress = rng.uniform(0.4, 1.0)
        fricative, closure = (0.0, 0.08 * stress, 0.06), (0.03, 0.0, 0.03)
        sounds = [fricative if rng.random() < 0.6 else closure, (stress, 0.0, 0.12)]
        if rng.random() < 0.15:
            sounds.append((0.0, 0.0, 0.2))  # a pause
        for voicing, friction, duration in sounds:
            held = duration * voice.pace * rng.uniform(0.6, 1.4)
            times += [now, now + held]
            for glide in _near_one(rng, 0.04, (2,)):
                targets.append([voicing, friction, pitch * glide, centre, *vowel])
            now += held + 0.035  # the move to the next sound
    at = np.arange(frames) * HOP
    tracks = np.array([np.interp(at, times, track) for track in np.array(targets).T], np.float32)
    return *tracks[:4], tracks[4:].T


def _resonances(hertz: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The amplitude response (frames, bins) of parallel resonators (frames, resonators)."""
    centres, widths = centres.astype(np.float32)[..., None], widths.astype(np.float32)[..., None]
    return np.sum(1 / (1 + ((hertz - centres) / widths) ** 2), axis=1)


def _channel(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A microphone and room: a smooth random response of a few decibels, without the bass."""
    ripples = np.cos(np.outer(np.sqrt(hertz / 8000), np.pi * np.arange(1, RIPPLES + 1)))
    decibels = ripples @ rng.normal(0, 1.5, RIPPLES)
    return 10 ** (decibels / 20) * hertz / np.hypot(hertz, rng.uniform(60, 200))


def _pulses(cycles_per_sample: np.ndarray) -> np.ndarray:
    """A pulse train of about unit power, each pulse shared between its two nearest samples."""
    phase = np.cumsum(cycles_per_sample)
    samples_away = np.abs(phase - np.rint(phase)) / cycles_per_sample
    return (np.maximum(1 - samples_away, 0) / np.sqrt(cycles_per_sample)).astype(np.float32)


def _window(hop: int) -> np.ndarray:
    """Its square overlaps to one."""
    return np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))


def _spectra(samples: np.ndarray, hop: int) -> np.ndarray:
    halves = samples.reshape(-1, hop)
    return np.fft.rfft(np.hstack([np.roll(halves, 1, axis=0), halves]) * _window(hop))


def _overlap_add(spectra: np.ndarray, hop: int) -> np.ndarray:
    frames = np.fft.irfft(spectra) * _window(hop)
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()
