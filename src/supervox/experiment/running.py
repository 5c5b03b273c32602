"""Train and score whichever systems the output folder lacks, then compare them all."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from supervox import __version__, compute
from supervox.compute import cache, progress
from supervox.compute.arrays import digest
from supervox.corpus.lists import ListSource
from supervox.corpus.scores import write_scores
from supervox.corpus.trials import TrialSource
from supervox.errors import BadRecordingsError, SupervoxError, SupervoxWarning
from supervox.experiment import results
from supervox.experiment.data import Data, Enrollments
from supervox.experiment.design import Design, Source, System, load_design
from supervox.experiment.folder import Folder, open_folder
from supervox.experiment.spectra import channel_eigenvalues
from supervox.model.training import train


def run_experiment(
    experiment: Source,
    background: ListSource,
    recordings: ListSource,
    trials: TrialSource,
    output: str | os.PathLike[str],
    *,
    settings: Mapping[str, Any] | None = None,
    enrollments: str | os.PathLike[str] | Enrollments | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    allow_overlap: bool = False,
    report: bool = True,
    jobs: int | None = None,
    cluster: Any = None,
) -> dict[str, Any]:
    """Run a built-in experiment, a TOML file or its contents; give what `table.json` holds.

    Without `report`, no figures, page or results by group are made.
    """
    reading: dict[str, Any] = {"skip_bad": skip_bad, "allow_overlap": allow_overlap}
    data = Data.read(background, recordings, trials, enrollments, channel=channel, **reading)
    design = load_design(experiment, len(data.background), settings)
    caveats = data.check_overlap()
    with open_folder(Path(output)) as folder, compute.using(jobs=jobs, cluster=cluster):
        folder.claim(*results.files(report), *(n for s in design.systems for n in s.files))
        outcomes = _outcomes(design, data, folder)
        key = digest(__version__, design, data.key, outcomes, report)
        document = folder.finished("results", key)
        if document is None:
            document, names = results.write(design, data, outcomes, caveats, folder, report)
            folder.finish("results", key, names, document)
    for caveat in document["caveats"]:
        warnings.warn(caveat, SupervoxWarning, stacklevel=2)
    return document


def _outcomes(design: Design, data: Data, folder: Folder) -> dict[str, dict[str, Any]]:
    """Systems share their work through the cache, which names each entry by what made it."""
    keys = {s.name: digest(__version__, s.recipe.to_toml(), data.key) for s in design.systems}
    found = {s.name: folder.finished(s.files[0], keys[s.name]) or {} for s in design.systems}
    if waiting := [system for system in design.systems if not found[system.name]]:
        with cache.job() as shared:
            caveats = data.decode((system.recipe for system in waiting), shared)
            for system in progress.track(waiting, len(waiting), "Systems"):
                found[system.name] = outcome = _run(system, data, folder)
                outcome["caveats"] += caveats
                folder.finish(system.files[0], keys[system.name], system.files, outcome)
    return found


def _run(system: System, data: Data, folder: Folder) -> dict[str, Any]:
    """Warnings are kept with the scores, since every later report must repeat them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SupervoxWarning)
        try:
            model = train(data.background, system.recipe, skip_bad=data.skip_bad)
            scores = model.score(
                data.recordings, data.trials, enrollments=data.enrollments, skip_bad=data.skip_bad
            )
        except BadRecordingsError:
            raise
        except SupervoxError as error:
            cause = str(error).replace("the list:", f"{data.background_name}:", 1)
            raise SupervoxError(f"{system.name}: {cause}") from error
    scores_file, recipe_file = system.files
    write_scores(folder.path / scores_file, scores)
    folder.write(recipe_file, model.recipe.to_toml().encode())
    return {
        "llr": model.calibrated,
        "trained_on": model.provenance.trained_on,
        "eigenvalues": channel_eigenvalues(model),
        "caveats": list(dict.fromkeys(str(warning.message) for warning in caught)),
    }
