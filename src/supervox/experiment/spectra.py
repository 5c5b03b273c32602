"""The eigenvalues of a model's channel subspaces, as in Figure 2 of Kenny et al."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from supervox.model.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def channel_eigenvalues(model: Model) -> list[list[float]]:
    """Of each u_p u_pᵀ in the first subsystem (the female one, of two); none unless it is JFA."""
    subsystem = model.ensembles[0].subsystems[0]
    if subsystem.recipe.method["name"] != "jfa":
        return []
    method: Any = subsystem.branches[0].method
    spectra = method.factors.eigenvalues(np.sqrt(method.ubm.variances))
    return [spectrum.tolist() for spectrum in spectra if len(spectrum)]


def plot_eigenvalues(
    ax: "Axes", spectra: Sequence[Sequence[float]], *, label: str = "", **style: Any
) -> None:
    """One model: a bold line for a single subspace, or a thin one for each of a mixture's."""
    from matplotlib.ticker import LogLocator, NullFormatter

    from supervox.evaluation.plots import plain

    style = ({"linewidth": 2.2, "zorder": 3} if len(spectra) == 1 else {"linewidth": 0.9}) | style
    for index, spectrum in enumerate(spectra):
        name = None if index else plain(label)
        [line] = ax.plot(range(1, len(spectrum) + 1), spectrum, label=name, **style)
        style["color"] = line.get_color()
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Eigenvector", ylabel="Eigenvalue", yscale="log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e4 * low else (1,)))
    ax.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    ax.grid(True, color="0.9")
