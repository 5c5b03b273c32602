"""Tell whether two recordings are of the same speaker. Each name is imported when first used."""

import importlib
from typing import TYPE_CHECKING, Any

from supervox.errors import BadRecordingsError, SupervoxError, SupervoxWarning

__version__ = "0.1.0"

if TYPE_CHECKING:
    from supervox.compute import using as using
    from supervox.corpus.lists import read_recordings as read_recordings
    from supervox.corpus.recording import Recording as Recording
    from supervox.evaluation.metrics import evaluate as evaluate
    from supervox.experiment.running import run_experiment as run_experiment
    from supervox.gallery import Gallery as Gallery
    from supervox.gmm.mixture import GMM as GMM
    from supervox.model.adaptation import calibrate as calibrate
    from supervox.model.model import Model as Model
    from supervox.model.storage import load as load
    from supervox.model.training import train as train
    from supervox.scoring.costs import Costs as Costs
    from supervox.scoring.decision import Policy as Policy
    from supervox.scoring.decision import Result as Result

_HOMES = {
    "Costs": "scoring.costs",
    "GMM": "gmm.mixture",
    "Gallery": "gallery",
    "Model": "model.model",
    "Policy": "scoring.decision",
    "Recording": "corpus.recording",
    "Result": "scoring.decision",
    "calibrate": "model.adaptation",
    "evaluate": "evaluation.metrics",
    "load": "model.storage",
    "read_recordings": "corpus.lists",
    "run_experiment": "experiment.running",
    "train": "model.training",
    "using": "compute",
}
__all__ = ["BadRecordingsError", "SupervoxError", "SupervoxWarning"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'supervox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"supervox.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
