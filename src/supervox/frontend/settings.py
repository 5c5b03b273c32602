"""What a front end does, in the order in which it does it."""

from typing import Annotated, Literal

from msgspec import Meta

from supervox.settings import NonNegative, Positive, Settings

_Order = Literal[0, 1, 2]


class Cepstra(Settings, frozen=True):
    """From samples to the static cepstra of the speech frames: the part that is cached."""

    window_ms: Annotated[float, Meta(ge=5, le=128)] = 25.0
    shift_ms: Annotated[float, Meta(ge=1, le=100)] = 10.0
    window: Literal["hamming", "hann", "povey"] = "hamming"
    preemphasis: Annotated[float, Meta(ge=0, le=1)] = 0.97
    scale: Literal["mel", "linear"] = "mel"
    filters: Annotated[int, Meta(ge=2, le=256)] = 24
    low_hz: NonNegative = 20.0
    high_hz: Annotated[float, Meta(ge=-8000, le=8000)] = 0.0  # ≤ 0 counts from half the rate
    cepstra: Annotated[int, Meta(ge=1)] = 12  # c1 onwards
    zeroth: Literal["none", "c0", "energy"] = "none"
    lifter: NonNegative = 0.0
    rasta: bool = False
    rasta_pole: Annotated[float, Meta(ge=0, lt=1)] = 0.94
    early_deltas: _Order = 0  # derivatives taken here, while the pauses are still in
    detect_speech: bool = True
    speech_range_db: Positive = 30.0
    speech_margin_db: Annotated[float, Meta(ge=-100, le=100)] = 3.0

    def __post_init__(self) -> None:
        if self.cepstra >= self.filters:
            raise ValueError(f"{self.cepstra} cepstra need more than {self.filters} filters")


class FrontEnd(Cepstra, frozen=True):
    """Then the steps that depend on which stretch of the speech is used."""

    normalise: Literal["none", "mean", "mean-variance", "warp"] = "mean-variance"
    warp_frames: Annotated[int, Meta(ge=3, le=10001)] = 301
    deltas: _Order = 1  # derivatives of the normalised speech frames

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.early_deltas and self.deltas:
            raise ValueError("set one of early_deltas and deltas to 0")

    @property
    def static(self) -> Cepstra:
        return Cepstra(**{name: getattr(self, name) for name in Cepstra.__struct_fields__})


READY_MADE = FrontEnd(normalise="none", deltas=0)
