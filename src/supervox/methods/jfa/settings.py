"""One set of settings covers JFA (P = 1), the mixture, and feature mapping (R = 0)."""

from typing import Annotated, Literal

from msgspec import Meta

from supervox.settings import Count, Positive, Settings, Size

_Rank = Annotated[int, Meta(ge=0, le=1000)]


class JfaSettings(Settings, frozen=True):
    components: Annotated[int, Meta(ge=1, le=1024)] = 1  # P
    rank: _Rank = 25  # R
    eigenvoices: _Rank = 0  # the rank of v
    relevance: Positive = 16.0  # d² = Σ / relevance: d itself, or where learning starts
    learn_diagonal: bool = False
    learn_variances: bool = True  # Σ_p; otherwise they are the UBM's
    iterations: Size = 5  # for each number of components
    rounds: Count = 1  # of removing the channels and estimating the speakers again, in each
    assignment: Literal["soft", "hard"] = "soft"
    ridge: Positive = 1.0  # frames that hold u, o and v to 0
    variance_prior: Positive = 50.0  # frames that hold Σ_p to the UBM's
    scoring: Literal["integrated", "linear", "cosine"] = "integrated"
    combine: Literal["max", "sum"] = "max"
    reverse: bool = False  # also score with the roles exchanged, and average
