"""The generalised linear discriminant sequence kernel (Campbell et al.), as in Lee et al."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta

from supervox.compute.arrays import Arrays, join
from supervox.compute.simd import LANES, kernel, load, multiply, padded, store
from supervox.errors import SupervoxError
from supervox.methods.background import Background
from supervox.methods.summaries import Summariser
from supervox.methods.svm import FixedExpansionSvm, SvmSettings

_MOST_TERMS = 250_000
_BLOCK_FRAMES = 192


class GldsSettings(SvmSettings, frozen=True):
    order: Annotated[int, Meta(ge=1, le=8)] = 3


@lru_cache(maxsize=8)
def _terms(dimensions: int, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Monomials of z = [1, x] by degree: each is an earlier one (its parent) times z[factor]."""
    if math.comb(dimensions + order, order) > _MOST_TERMS:
        raise SupervoxError(
            f"order {order} in {dimensions} dimensions gives over {_MOST_TERMS:,} terms; "
            "lower method.order"
        )
    parents, factors, start = [0], [0], 0
    for _ in range(order):
        stop = len(parents)
        for parent in range(start, stop):
            following = range(max(factors[parent], 1), dimensions + 1)
            parents += [parent] * len(following)
            factors += following
        start = stop
    return np.array(parents), np.array(factors)


@kernel
def _multiply_out(
    variables: np.ndarray, parents: np.ndarray, factors: np.ndarray, products: np.ndarray
) -> None:
    terms, width = products.shape
    for term in range(1, terms):
        parent, factor = parents[term] * width, factors[term] * width
        for t in range(0, width, LANES):
            value = multiply(load(products, parent + t), load(variables, factor + t))
            store(products, term * width + t, value)


def mean_monomials(frames: np.ndarray, order: int) -> np.ndarray:
    """The mean over frames of every monomial up to `order`, the constant first.

    Only the monomials below the top order are built; one product with z gives all the sums.
    """
    count, dimensions = frames.shape
    parents, factors = _terms(dimensions, order)
    sums = np.zeros((parents[-1] + 1, dimensions + 1))
    for start in range(0, count, _BLOCK_FRAMES):
        block = frames[start : start + _BLOCK_FRAMES]
        variables = np.zeros((dimensions + 1, padded(len(block))), np.float32)
        variables[0, : len(block)], variables[1:, : len(block)] = 1, block.T
        products = np.empty((len(sums), variables.shape[1]), np.float32)
        products[0] = variables[0]
        _multiply_out(variables, parents, factors, products)
        sums += products @ variables.T
    if not np.isfinite(sums).all():
        raise SupervoxError("the frames are too large for their monomials; standardise them")
    return (sums[parents, factors] / count).astype(np.float32)


def _monomials(order: int, frames: np.ndarray) -> Arrays:
    return {"monomials": mean_monomials(frames, order)[None]}


def _with_squares(order: int, frames: np.ndarray) -> Arrays:
    return _monomials(order, frames) | {"squares": mean_monomials(frames**2, order)[None]}


class Glds(FixedExpansionSvm):
    Settings = GldsSettings
    settings: GldsSettings
    uses_ubm = False

    def summariser(self, *, test: bool = False) -> Summariser:
        return Summariser(_monomials, (self.settings.order,))

    def train(self, background: Background, seed: int) -> Arrays:
        rows = background.sample(self.settings.negatives, seed)
        squared = replace(background, summariser=Summariser(_with_squares, (self.settings.order,)))
        means = join(list(squared.map(dict, rows)))
        frames = np.array([background.excerpts[row].frames for row in rows])
        correlation = (frames / frames.sum()).astype(np.float32) @ means["squares"]
        gains = 1 / np.sqrt(np.maximum(correlation, 1e-30))
        return {"gains": gains, **self.stored(means["monomials"] * gains)}

    def vectors(self, summaries: Arrays) -> np.ndarray:
        vectors = summaries["monomials"] * self.parameters["gains"]
        if not np.abs(vectors).max() < 1e12:
            raise SupervoxError("frames must be finite numbers on the scale of the model's")
        return vectors


METHOD = Glds
