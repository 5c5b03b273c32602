"""An experiment's TOML file becomes a list of named recipes."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from supervox.errors import SupervoxError
from supervox.model.recipe import Recipe, Table, load_recipe, read_toml, suggest
from supervox.scoring.costs import Costs, preset
from supervox.settings import Count, Settings

MOST_SYSTEMS = 200
_BUILT_IN = Path(__file__).parent
# What `--set` changes in the experiment itself, rather than in each recipe.
_OWN_SETTINGS = ("sizes", "title", "costs", "false_accepts", "baseline")


class Entry(Settings, frozen=True):
    """One system, or one for each point of a sweep."""

    system: str  # a built-in's name, or a recipe's path from the experiment's folder
    name: str = ""  # {KEY} stands for a swept value
    settings: Table = field(default_factory=dict)
    sweep: Table | list[Table] = field(default_factory=dict)
    baseline: str = ""


class Part(Settings, frozen=True):
    """What the top of the file and each of its scales may both hold."""

    notes: tuple[str, ...] = ()
    settings: Table = field(default_factory=dict)
    systems: tuple[str | Entry, ...] = ()
    baseline: str = ""
    eigenvalues: tuple[str, ...] = ()  # the systems whose channel spectra are drawn


class Scale(Part, frozen=True):
    from_recordings: Count = 0


class Experiment(Part, frozen=True):
    title: str = ""
    costs: str = "sre08"
    false_accepts: tuple[Annotated[float, Meta(gt=0, lt=1)], ...] = (0.01, 0.001)
    sizes: str = "auto"  # one of `scales`; by default, the largest that the background reaches
    scales: dict[str, Scale] = field(default_factory=dict)


@dataclass(frozen=True)
class System:
    name: str
    recipe: Recipe

    @property
    def stem(self) -> str:
        return re.sub(r"[^\w.=+]+", "-", self.name.replace("×", "x"))[:100].strip("-.") or "system"

    @property
    def files(self) -> list[str]:
        return [f"scores/{self.stem}.tsv", f"recipes/{self.stem}.toml"]


@dataclass(frozen=True)
class Design:
    title: str
    notes: tuple[str, ...]
    systems: list[System]
    baselines: dict[str, str]  # what each system is set against; empty for no preference
    eigenvalues: tuple[str, ...]
    costs: tuple[Costs, ...]
    false_accepts: tuple[float, ...]


Source = str | os.PathLike[str] | Mapping[str, Any]


def built_in() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_design(source: Source, recordings: int, settings: Mapping[str, Any] | None) -> Design:
    """A built-in experiment, a TOML file or its contents, for a background of `recordings`."""
    if isinstance(source, Mapping):
        name, path, table = "experiment", Path("experiment"), dict(source)
    else:
        name = os.fspath(source)
        path = _BUILT_IN / f"{name}.toml" if name in built_in() else Path(name)
        if not path.suffix and not path.is_file():
            raise SupervoxError(f"no experiment is named {name!r}{suggest(name, built_in())}")
        table = read_toml(path)
    changes = dict(settings or {})
    table |= {key: changes[key] for key in _OWN_SETTINGS if key in changes}
    try:
        return _design(_converted({"title": path.stem} | table), path.parent, recordings, changes)
    except SupervoxError as error:
        raise SupervoxError(f"{name}: {error}") from error


def _converted(table: Table) -> Experiment:
    try:
        return msgspec.convert(table, Experiment)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).rstrip("`").partition(" - at `$.")
        if unknown := re.search("unknown field `([^`]*)", cause):
            kind = Entry if "systems[" in where else Scale if where else Experiment
            cause = f"there is no key {unknown[1]!r}{suggest(unknown[1], kind.__struct_fields__)}"
        raise SupervoxError(f"{where}: {cause}" if where else cause) from error


def _design(experiment: Experiment, folder: Path, recordings: int, changes: Table) -> Design:
    scale, scale_notes = _scale(experiment, recordings)
    common = [_flat(experiment.settings), _flat(scale.settings)]
    overrides = {key: value for key, value in changes.items() if key not in _OWN_SETTINGS}
    systems, baselines = [], {}
    for listed in (*experiment.systems, *scale.systems):
        entry = Entry(listed) if isinstance(listed, str) else listed
        base = folder / entry.system if Path(entry.system).suffix else entry.system
        for point in _points(entry.sweep):
            name, own = _name(entry, point), _layered(_flat(entry.settings), point)
            recipe = load_recipe(base, _layered(*common, own, overrides))
            if overrides and load_recipe(recipe, own) != recipe:
                raise SupervoxError(
                    f"--set would undo what defines {name!r} ({', '.join(own)}); "
                    "edit a copy of the experiment instead"
                )
            systems.append(System(name, recipe))
            baselines[name] = entry.baseline or experiment.baseline or scale.baseline
    eigenvalues = (*experiment.eigenvalues, *scale.eigenvalues)
    _check(systems, [*filter(None, baselines.values()), *eigenvalues])
    if any(baselines.values()):
        baselines = {name: other or systems[0].name for name, other in baselines.items()}
    notes = [*experiment.notes, *scale_notes]
    if overrides:
        notes.append(f"Changed in every system: {_spelled(overrides)}.")
    return Design(
        experiment.title,
        tuple(notes),
        systems,
        {name: other for name, other in baselines.items() if other not in ("", name)},
        eigenvalues,
        preset(experiment.costs),
        experiment.false_accepts,
    )


def _scale(experiment: Experiment, recordings: int) -> tuple[Scale, list[str]]:
    scales, name = experiment.scales, experiment.sizes
    if name != "auto":
        if name not in scales:
            raise SupervoxError(f"sizes cannot be {name!r}{suggest(name, ['auto', *scales])}")
        return scales[name], [" ".join([f"Sizes: {name}, as asked.", *scales[name].notes])]
    if not scales:
        return Scale(), []
    name, *larger = sorted(scales, key=lambda key: scales[key].from_recordings)
    name = [name, *(key for key in larger if scales[key].from_recordings <= recordings)][-1]
    note = f"Sizes: {name}, scaled to a background of {recordings:,} recordings."
    return scales[name], [" ".join([note, *scales[name].notes])]


def _flat(table: Table, prefix: str = "") -> Table:
    """TOML reads `ubm.gaussians = 64` as a table in a table."""
    flat: Table = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _layered(*layers: Table) -> Table:
    """Later layers come later, so that they win even where a key has two spellings."""
    merged: Table = {}
    for layer in layers:
        merged = {key: value for key, value in merged.items() if key not in layer} | layer
    return merged


def _points(sweep: Table | list[Table]) -> Iterator[Table]:
    """Every combination of the values in a table, for each table in turn."""
    for table in sweep if isinstance(sweep, list) else [sweep]:
        axes = {key: v if isinstance(v, list) else [v] for key, v in _flat(table).items()}
        if empty := [key for key, values in axes.items() if not values]:
            raise SupervoxError(f"the sweep of {empty[0]} has no values; list some, as in [8, 16]")
        _limit(prod(map(len, axes.values())))
        for values in product(*axes.values()):
            yield dict(zip(axes, values, strict=True))


def _name(entry: Entry, point: Table) -> str:
    name = entry.name or Path(entry.system).stem
    unnamed = {key: value for key, value in point.items() if f"{{{key}}}" not in name}
    for key, value in point.items():
        name = name.replace(f"{{{key}}}", _text(value))
    return f"{name} {_spelled(unnamed)}".strip()


def _spelled(settings: Table) -> str:
    return " ".join(f"{key}={_text(value)}" for key, value in settings.items())


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _limit(systems: int) -> None:
    if systems > MOST_SYSTEMS:
        raise SupervoxError(f"has {systems:,} systems, and the most is {MOST_SYSTEMS}; split it")


def _check(systems: list[System], mentioned: list[str]) -> None:
    if not systems:
        raise SupervoxError('has no systems; list some, as in systems = ["jfa", "psk"]')
    _limit(len(systems))
    stems: dict[str, str] = {}
    for system in systems:
        if (stem := system.stem.casefold()) in stems:
            raise SupervoxError(
                f"{stems[stem]!r} and {system.name!r} would share their files; "
                "give each a short `name` of its own"
            )
        stems[stem] = system.name
    for name in mentioned:
        if name not in stems.values():
            raise SupervoxError(
                f"none of its systems is named {name!r}{suggest(name, stems.values())}"
            )
