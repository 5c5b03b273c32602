"""MAP adaptation (Reynolds, Quatieri and Dunn)."""

import numpy as np

from supervox.gmm.mixture import GMM, Statistics

# Of the UBM's variance. Repeated frames would otherwise shrink an adapted Gaussian to a point.
_VARIANCE_FLOOR = 0.01


def adapt(
    ubm: GMM,
    statistics: Statistics,
    relevance: float,
    *,
    weights: bool = False,
    variances: bool = False,
) -> GMM:
    """Adapt the means, and the weights and variances if asked."""
    evidence = statistics.counts + relevance
    means = (statistics.first + relevance * ubm.means) / evidence[:, None]
    new_weights, new_variances = ubm.weights, ubm.variances
    if weights:
        trust = statistics.counts / evidence
        new_weights = (
            trust * statistics.counts / statistics.counts.sum() + (1 - trust) * ubm.weights
        )
        new_weights /= new_weights.sum()
    if variances:
        squares = statistics.second + relevance * (ubm.variances + ubm.means**2)
        new_variances = squares / evidence[:, None] - means**2
        new_variances = np.maximum(new_variances, _VARIANCE_FLOOR * ubm.variances)
    return GMM(new_weights, means, new_variances)
