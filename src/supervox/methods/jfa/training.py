"""Training: estimate the speakers, centre each recording on its own, take one EM step; split."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from supervox import compute
from supervox.compute.arrays import Arrays, take
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.gmm.mixture import GMM
from supervox.methods import subspace
from supervox.methods.background import Background
from supervox.methods.jfa.factors import Factors
from supervox.methods.jfa.settings import JfaSettings
from supervox.methods.subspace import Posterior, Subspace, SubspaceStatistics

# A component that explains fewer recordings than this is replaced by splitting another.
_STARVED = 1.5
_NEGLIGIBLE_SHARE = 1e-7


@dataclass(frozen=True)
class ChannelStatistics(compute.Additive):
    components: list[SubspaceStatistics]
    objective: float  # Σ_h log Σ_p π_p P(X_h | s, p), up to a constant


def expect_channels(factors: Factors, centred: Arrays, *, hard: bool = False) -> ChannelStatistics:
    """The E step, on recordings that are centred on their speakers."""
    posteriors, log_joint = factors.posteriors(centred)
    evidence = np.logaddexp.reduce(log_joint, axis=1)
    shares = np.exp(log_joint - evidence[:, None])
    if hard:
        shares = np.eye(len(posteriors))[log_joint.argmax(axis=1)]
    components = []
    for posterior, share in zip(posteriors, shares.T, strict=True):
        kept = share > _NEGLIGIBLE_SHARE
        kept[share.argmax()] = True
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        own = Posterior(**take(vars(posterior), rows))
        weights = np.where(share > _NEGLIGIBLE_SHARE, share, 0)[rows]
        components.append(subspace.accumulate(take(centred, rows), own, weights))
    return ChannelStatistics(components, float(evidence.sum()))


def maximise_channels(factors: Factors, sums: ChannelStatistics, settings: JfaSettings) -> Factors:
    """The M step. Starved components are dropped."""
    most = max(component.recordings for component in sums.components)
    alive = [c for c in sums.components if c.recordings >= min(_STARVED, most)]
    update = partial(
        subspace.maximise,
        offset=len(sums.components) > 1,
        ridge=settings.ridge,
        variance_prior=settings.variance_prior,
    )
    recordings = np.array([component.recordings for component in alive])
    return replace(
        factors, weights=recordings / recordings.sum(), channels=list(map(update, alive))
    )


def split(factors: Factors, count: int, occupancy: np.ndarray, seed: int) -> Factors:
    """Grow to `count` components: the heaviest part along their leading directions."""
    weights, channels = list(factors.weights), list(factors.channels)
    while len(channels) < count:
        for p in np.argsort(weights)[::-1][: count - len(channels)]:
            parent = channels[p]
            basis = parent.loadings[:, :, :-1]
            if parent.rank:
                scatter = np.tensordot(basis * occupancy[:, None, None], basis, ((0, 1), (0, 1)))
                direction = np.linalg.eigh(scatter)[1][:, -1]
                # An eigenvector's sign is arbitrary; 0.8 is the mean of half a normal.
                step = 0.8 * basis @ (direction * np.sign(direction[np.abs(direction).argmax()]))
            else:
                random = np.random.default_rng([seed, len(channels)])
                step = 0.01 * random.standard_normal(parent.variances.shape)
            halves = [Subspace(parent.loadings.copy(), parent.variances) for _ in range(2)]
            halves[0].loadings[:, :, -1] += step
            halves[1].loadings[:, :, -1] -= step
            weights[p] /= 2
            weights.append(weights[p])
            channels[p] = halves[0]
            channels.append(halves[1])
    return replace(factors, weights=np.array(weights), channels=channels)


class _Speakers:
    """The speakers of one shard, estimated with the current model. Σ is taken as the UBM's."""

    def __init__(self, factors: Factors, shard: Arrays, speakers: np.ndarray, rounds: int) -> None:
        self.factors, self.shard = factors, shard
        _, self.index = np.unique(speakers, return_inverse=True)
        self._members = np.eye(self.index[-1] + 1, dtype=np.float32)[:, self.index]
        self.counts = self._members @ shard["counts"]
        self._estimate(shard["first"])
        for _ in range(rounds):
            centred = self.centred(second=len(factors.channels) > 1)
            self._estimate(factors.without_channel(shard, centred)[0])

    def _estimate(self, first: np.ndarray) -> None:
        factors, counts = self.factors, self.counts[:, :, None]
        self.residual = (self._members @ subspace.flat(first)).reshape(-1, *first.shape[1:])
        voiced: np.ndarray | float = 0.0
        if factors.voices.rank:
            # Integrating z out scales the statistics by k = 1 / (1 + N d²).
            keep = 1 / (1 + counts * factors.spread.mean(axis=1, keepdims=True))
            self.pooled = {"counts": (keep * counts)[:, :, 0], "first": keep * self.residual}
            self.posterior = factors.voices.posterior(self.pooled)
            voiced = factors.voices.supervectors(self.posterior.means)
            self.residual -= counts * voiced
        self.offsets = voiced + factors.spread / (1 + counts * factors.spread) * self.residual

    def centred(self, *, second: bool) -> Arrays:
        counts, first = self.shard["counts"], self.shard["first"]
        offsets = self.offsets[self.index]
        shifted = offsets * -counts[:, :, None]
        shifted += first
        centred = {"counts": counts, "first": shifted}
        if second and "second" in self.shard:
            offsets *= first + shifted
            centred["second"] = np.subtract(self.shard["second"], offsets, out=offsets)
        return centred

    def diagonal_sums(self) -> np.ndarray:
        """Σ F E[z], Σ N E[z²] and the mean's numerator Σ E[z²]: (3, C, D)"""
        counts = self.counts[:, :, None]
        doubts = 1 / (1 + counts * self.factors.spread)
        means = self.factors.diagonal * doubts * self.residual
        squares = means**2 + doubts
        return np.stack([(self.residual * means).sum(0), (counts * squares).sum(0), squares.sum(0)])


@dataclass(frozen=True)
class _Sums(compute.Additive):
    channels: ChannelStatistics | None
    voices: SubspaceStatistics | None
    diagonal: np.ndarray | None
    speakers: int


def _expect(factors: Factors, settings: JfaSettings, shard: Arrays, labels: np.ndarray) -> _Sums:
    speakers = _Speakers(factors, shard, labels, settings.rounds)
    centred, count = speakers.centred(second=True), len(speakers.counts)
    # A speaker's only recording says nothing about channels.
    repeated, channels = np.bincount(speakers.index)[speakers.index] > 1, None
    if repeated.any():
        centred = centred if repeated.all() else take(centred, repeated)
        channels = expect_channels(factors, centred, hard=settings.assignment == "hard")
    voices = None
    if factors.voices.rank:
        voices = subspace.accumulate(speakers.pooled, speakers.posterior, np.ones(count))
    diagonal = speakers.diagonal_sums() if settings.learn_diagonal else None
    return _Sums(channels, voices, diagonal, count)


def _supported(settings: JfaSettings, background: Background) -> tuple[int, int]:
    """The ranks of u and v, lowered to what the data can span."""
    repeated = background.repeated("the channel model")
    recordings = len(repeated.rows)
    if recordings < 2 * settings.components:
        raise SupervoxError(
            f"{recordings} recordings of speakers who have several cannot support "
            f"{settings.components} channel components; lower method.components"
        )
    differences = recordings - len(np.unique(repeated.speakers[repeated.rows]))
    speakers = len(np.unique(background.speakers[background.rows]))
    ranks = min(settings.rank, differences), min(settings.eigenvoices, speakers)
    if ranks != (settings.rank, settings.eigenvoices):
        message = f"the data supports only method.rank={ranks[0]} and method.eigenvoices={ranks[1]}"
        warnings.warn(f"{message}; using those", SupervoxWarning, stacklevel=2)
    return ranks


def train(settings: JfaSettings, ubm: GMM, background: Background, seed: int) -> Arrays:
    """From a random start, through 1, 2, 4, … components."""
    rank, eigenvoices = _supported(settings, background)
    if not (eigenvoices or settings.learn_diagonal):
        background = background.repeated("the channel model")
    shape, occupancy = ubm.means.shape, ubm.weights
    sizes = [
        min(1 << k, settings.components) for k in range((settings.components - 1).bit_length() + 1)
    ]

    def start() -> Arrays:
        channel = Subspace.random(shape, rank, seed)
        voices = Subspace.random(shape, eigenvoices, seed + 1)
        diagonal = np.full(shape, settings.relevance**-0.5, np.float32)
        return Factors(np.ones(1), [channel], voices, diagonal).arrays

    def update(state: Arrays, components: int) -> Arrays:
        factors = split(Factors.from_arrays(state), components, occupancy, seed)
        sums = background.total(partial(_expect, factors, settings))
        assert sums.channels is not None
        factors = maximise_channels(factors, sums.channels, settings)
        if sums.voices is not None:
            voices = subspace.maximise(sums.voices, offset=False, ridge=settings.ridge)
            factors = replace(factors, voices=voices)
        if sums.diagonal is not None:
            cross, weighted, squares = sums.diagonal
            # The ridge holds d where it is in Gaussians that no speaker reaches.
            diagonal = (cross + settings.ridge * factors.diagonal) / (weighted + settings.ridge)
            factors = replace(factors, diagonal=diagonal * np.sqrt(squares / sums.speakers))
        return split(factors, components, occupancy, seed).arrays

    unused = ("scoring", "combine", "reverse")
    key = [getattr(settings, name) for name in settings.__struct_fields__ if name not in unused]
    steps = [size for size in sizes for _ in range(settings.iterations)]
    return background.cache.iterate(
        f"jfa {key} {seed} {background.key}", start, update, steps, "Training the subspaces"
    )
