"""The steps of Lee et al. for PSK and GLDS, written out plainly in float64."""

from itertools import combinations_with_replacement

import numpy as np
import plain_gmm
from scipy.special import softmax
from sklearn.svm import SVC


def svm_scores(positives, negatives, tests, penalty):
    """Equation 17. The penalty is for vectors whose negatives have unit variance in all."""
    centre, spread = negatives.mean(axis=0), np.sqrt(negatives.var(axis=0).sum())
    labels = [1] * len(positives) + [-1] * len(negatives)
    machine = SVC(kernel="linear", C=penalty, tol=1e-6)
    machine.fit((np.vstack([positives, negatives]) - centre) / spread, labels)
    return machine.decision_function((tests - centre) / spread)


def basis(speaker, ubm, frames, selected=0):
    """φ of equation 5 for each frame: the speaker's Gaussians, then the UBM's."""
    mask = plain_gmm.unselected(ubm, frames, selected)
    halves = [plain_gmm.log_joint(gmm, frames) + np.log(0.5) + mask for gmm in (speaker, ubm)]
    return softmax(np.hstack(halves), axis=1)


def psk_scores(ubm, enrolment, background, tests, settings):
    """Steps 2 to 6 for one speaker. Each of the three lists holds frame matrices."""
    speaker = plain_gmm.adapted(ubm, np.vstack(enrolment), settings.relevance, True, True)
    own, others, tested = (
        [basis(speaker, ubm, frames, settings.selected) for frames in recordings]
        for recordings in (enrolment, background, tests)
    )
    data = np.vstack(own + others)  # U, equation 9
    correlation = data.T @ data / len(data)
    diagonal = np.diag(correlation)  # Λ, equation 14
    diagonal = np.maximum(diagonal, 1e-4 * diagonal.mean())
    x, y = np.vstack(own).mean(axis=0), np.array([phi.mean(axis=0) for phi in tested])
    if settings.classifier == "least-squares":  # equation 13
        return x @ np.linalg.inv(correlation + settings.ridge * np.diag(diagonal)) @ y.T
    gains = diagonal**-0.5  # equation 16
    if settings.classifier == "inner-product":  # equation 15
        return (gains * x) @ (gains * y).T
    positives, negatives = (np.array([phi.mean(axis=0) for phi in side]) for side in (own, others))
    return svm_scores(gains * positives, gains * negatives, gains * y, settings.penalty)


def monomials(frames, order):
    """Every product of up to `order` values of each frame, by degree: (frames, terms)."""
    frames = np.asarray(frames, np.float64)
    terms = [
        frames[:, list(factors)].prod(axis=1)
        for degree in range(order + 1)
        for factors in combinations_with_replacement(range(frames.shape[1]), degree)
    ]
    return np.column_stack(terms)


def glds_scores(enrolment, background, tests, settings):
    correlation = (monomials(np.vstack(background), settings.order) ** 2).mean(axis=0)
    vectors = [
        np.array([monomials(frames, settings.order).mean(axis=0) for frames in recordings])
        / np.sqrt(correlation)
        for recordings in (enrolment, background, tests)
    ]
    return svm_scores(*vectors, settings.penalty)
