"""Do a recording's channels hold one sound, and which of them is to be used?"""

import numpy as np

from supervox.errors import SupervoxError

WINDOW = 0.128  # seconds
BAND = (200, 3400)  # Hz: speech, without offset, hum or most hiss
MAX_DELAY = 0.03  # seconds: microphones ten metres apart
MIN_CORRELATION = 0.15  # a far microphone in a live room still reaches this; two people don't

# Differences of level, in dB
INAUDIBLE = 50  # a channel this far below the loudest is silent
BACKGROUND = 10  # and so is one this far below, if its own level varies by less than this
LOUD = 15  # windows this near a channel's top level are its speech
MAX_SWING = 16  # when two people take turns, the balance between channels moves further
CLEARLY_LOUDER = 6


class ChannelComparison:
    """Sums up blocks of shape (n, channels) as levels and cross-spectra, which are small."""

    def __init__(self, first_block: np.ndarray, rate: int) -> None:
        count = first_block.shape[1]
        self._size = round(WINDOW * rate)
        self._max_lag = round(MAX_DELAY * rate)
        self._band = slice(*(round(hertz * WINDOW) for hertz in BAND))
        self._rest = first_block[:0]
        self._powers = [np.zeros((0, count), np.float32)]
        self._cross = np.zeros((self._band.stop - self._band.start, count, count), complex)
        # The channel that `choose` will probably give.
        self.guess = _first_strong(first_block.T.copy().var(axis=1)) if len(first_block) else 0

    def add(self, block: np.ndarray) -> None:
        block = np.concatenate([self._rest, block])
        whole = len(block) - len(block) % self._size
        self._rest = block[whole:]
        windows = block[:whole].T.reshape(block.shape[1], -1, self._size)
        taper = np.hanning(self._size).astype(np.float32)
        spectra = np.fft.rfft(windows * taper, norm="ortho")[..., self._band]
        self._powers.append((np.abs(spectra) ** 2).sum(axis=2).T)
        by_frequency = np.ascontiguousarray(spectra.transpose(2, 0, 1))
        self._cross += by_frequency @ by_frequency.conj().mT

    def choose(self, name: str) -> int:
        """The index of the channel to use. Channels are never mixed: a delay would colour them."""
        powers = np.concatenate(self._powers).astype(float)
        if not powers.any():
            return self.guess
        levels = 10 * np.log10(powers + 1e-12 * powers.max())
        sounding = _sounding(levels)
        chosen = sounding[_first_strong(powers.sum(axis=0)[sounding])]
        for other in sounding[sounding != chosen]:
            if (
                self._correlation(chosen, other) < MIN_CORRELATION
                or _swing(levels[:, [chosen, other]]) > MAX_SWING
            ):
                choices = "1 or 2" if powers.shape[1] == 2 else f"1 to {powers.shape[1]}"
                raise SupervoxError(
                    f"{name}: its channels hold different sounds, as in a call with a person on "
                    f"each; choose the channel ({choices}) with --channel, or a list's channel "
                    "column"
                )
        return int(chosen)

    def _correlation(self, one: int, other: int) -> float:
        """The correlation's size at the best delay; its envelope, so that phase doesn't matter."""
        by_lag = np.abs(np.fft.ifft(self._cross[:, one, other], self._size, norm="forward"))
        best = by_lag[np.arange(-self._max_lag, self._max_lag + 1)].max()
        energies = self._cross[:, [one, other], [one, other]].real.sum(axis=0)
        return float(best / np.sqrt(energies.prod()))


def _first_strong(powers: np.ndarray) -> int:
    return int(np.argmax(powers >= powers.max() / 10 ** (CLEARLY_LOUDER / 10)))


def _top(levels: np.ndarray) -> np.ndarray:
    """Each channel's level in its third loudest window, which a click doesn't reach."""
    return np.sort(levels, axis=0)[-3 if len(levels) > 8 else -1]


def _sounding(levels: np.ndarray) -> np.ndarray:
    """The indices of the channels that hold more than silence or faint, steady noise."""
    top = _top(levels)
    steady = top - np.percentile(levels, 20, axis=0) < BACKGROUND
    return np.flatnonzero(top.max() - top < np.where(steady, BACKGROUND, INAUDIBLE))


def _swing(levels: np.ndarray) -> float:
    """How far the balance of two channels moves, over the windows in which either is loud."""
    loud = levels[(levels > _top(levels) - LOUD).any(axis=1)]
    low, high = np.percentile(loud[:, 0] - loud[:, 1], [3, 97])
    return float(high - low)
