"""A recipe: the settings of a system, from a TOML file and the user's changes to it."""

import copy
import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from supervox import methods
from supervox.errors import SupervoxError
from supervox.frontend.augmentation import Augmentation
from supervox.frontend.settings import READY_MADE, FrontEnd
from supervox.gmm.em import UbmSettings
from supervox.scoring.calibration import CalibrationSettings
from supervox.scoring.normalisation import Normalisation
from supervox.settings import Count, Settings

_BUILT_IN = Path(__file__).parent.parent / "systems"
Table = dict[str, Any]


class SubsystemRecipe(Settings, frozen=True):
    method: Table  # "name", and that method's own settings
    frontend: FrontEnd = FrontEnd()
    augment: Augmentation = Augmentation()
    ubm: UbmSettings = UbmSettings()
    normalisation: Normalisation = Normalisation()
    only_at: Literal[0, 8000, 16000] = 0  # left out of a model at the other rate

    def is_for(self, rate: int) -> bool:
        return self.only_at in (0, rate or 16000)

    @property
    def method_class(self) -> Any:
        return methods.find(self.method["name"])

    @property
    def method_settings(self) -> Any:
        own = {key: value for key, value in self.method.items() if key != "name"}
        return msgspec.convert(own, self.method_class.Settings)


class Recipe(Settings, frozen=True):
    name: str
    subsystems: Annotated[tuple[SubsystemRecipe, ...], msgspec.Meta(min_length=1)]
    description: str = ""
    rate: Literal[0, 8000, 16000] = 0  # 0 follows the audio
    seed: Count = 0
    calibration: CalibrationSettings = CalibrationSettings()

    def at(self, rate: int) -> "Recipe":
        """With only the subsystems of this rate; 0 is for ready-made frames, used as they are."""
        kept = [each for each in self.subsystems if each.is_for(rate)]
        if not kept:
            raise SupervoxError(f"{self.name}: no subsystem is for audio at {rate or 16000} Hz")
        if not rate:
            as_given = {"frontend": READY_MADE, "augment": Augmentation()}
            kept = [msgspec.structs.replace(each, **as_given) for each in kept]
        return msgspec.structs.replace(self, subsystems=tuple(kept))

    def to_toml(self) -> str:
        """Every setting spelled out; the text is a recipe that `load_recipe` reads."""
        import tomli_w

        return tomli_w.dumps(msgspec.to_builtins(self))


_SECTIONS = ("method", "frontend", "augment", "ubm", "normalisation")


def built_in() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(
    system: str | os.PathLike[str] | Recipe, settings: Mapping[str, Any] | None = None
) -> Recipe:
    """A built-in system, a TOML file or a recipe, with `settings` such as {"ubm.gaussians": 64}."""
    table = msgspec.to_builtins(system) if isinstance(system, Recipe) else _read(system)
    source = system.name if isinstance(system, Recipe) else os.fspath(system)
    try:
        # A change of method comes first, since it decides which settings exist.
        for key, value in sorted((settings or {}).items(), key=lambda s: "name" not in s[0]):
            _change(table, key, value)
        if not table["subsystems"]:
            raise SupervoxError("a recipe needs at least one subsystem")
        for subsystem in table["subsystems"]:
            _check_names(subsystem, _subsystem_keys(subsystem))
            own = dict(subsystem["method"])
            name = own.pop("name")
            full = _converted(own, methods.find(name).Settings, "method")
            subsystem["method"] = {"name": name, **msgspec.to_builtins(full)}
            _converted(subsystem, SubsystemRecipe)
        own = {key: table[key] for key in table.keys() - {"subsystems"}}
        _check_names(own, _own_keys() + _subsystem_keys(table["subsystems"][0]))
        return _converted(table, Recipe)
    except SupervoxError as error:
        raise SupervoxError(f"{source}: {error}") from error


def require_effect(recipe: Recipe, rate: int, keys: Iterable[str]) -> None:
    """Refuse a change to one subsystem alone, if a model at this rate leaves that one out."""
    used = [i for i, each in enumerate(recipe.subsystems) if each.is_for(rate)]
    for key in keys:
        if key.startswith("subsystems.") and int(key.split(".")[1]) not in used:
            raise SupervoxError(
                f"{key}: that subsystem is not used at {rate or 16000} Hz; "
                f"choose from {', '.join(map(str, used))}"
            )


def parse_settings(assignments: Iterable[str]) -> Table:
    """`KEY=VALUE` texts, whose values are TOML or else bare words."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not equals:
            raise SupervoxError(f"--set {assignment}: write KEY=VALUE, as in ubm.gaussians=512")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = {"true": True, "false": False}.get(text.lower(), text)
    return settings


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SupervoxError(f"{path}: cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise SupervoxError(f"{path}: not TOML in UTF-8: {error}") from error


def _read(system: str | os.PathLike[str]) -> Table:
    """Sections at the top level apply to every subsystem; `base` names a built-in to start from."""
    path = _BUILT_IN / f"{system}.toml" if system in built_in() else Path(system)
    if not path.suffix and not path.is_file():
        raise SupervoxError(f"no system is named {str(system)!r}{suggest(str(system), built_in())}")
    own, table = read_toml(path), {}
    if (base := own.pop("base", None)) is not None:
        if base not in built_in():
            raise SupervoxError(
                f"{path}: no system is named {base!r}{suggest(str(base), built_in())}"
            )
        table = _read(base)
    shared = {name: own.pop(name) for name in _SECTIONS if name in own}
    inherited, listed = table.pop("subsystems", [{}]), own.pop("subsystems", None)
    if listed is None:
        subsystems = [_merged(subsystem, shared) for subsystem in inherited]
    elif isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed):
        pattern = _merged(inherited[0], shared) | {"only_at": 0}
        subsystems = [_merged(pattern, entry) for entry in listed]
    else:
        raise SupervoxError(f"{path}: write each subsystem under [[subsystems]]")
    return _merged(table, {"name": path.stem, **own}) | {"subsystems": subsystems}


def _merged(base: Table, changes: Table) -> Table:
    """A table that names another method starts afresh."""
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        old = merged.get(key)
        both = isinstance(old, dict) and isinstance(value, dict)
        keep = both and value.get("name") in (None, merged[key].get("name"))
        merged[key] = _merged(merged[key], value) if keep else copy.deepcopy(value)
    return merged


def _keys(section: str, kind: Any) -> list[str]:
    return [f"{section}.{name}" for name in kind.__struct_fields__]


def _own_keys() -> list[str]:
    return ["name", "description", "rate", "seed", *_keys("calibration", CalibrationSettings)]


def _subsystem_keys(subsystem: Table) -> list[str]:
    method = subsystem.get("method")
    name = method.get("name") if isinstance(method, dict) else None
    if name not in methods.NAMES:
        raise SupervoxError(f"method.name cannot be {name!r}{suggest(str(name), methods.NAMES)}")
    kinds = {field.name: field.type for field in msgspec.structs.fields(SubsystemRecipe)}
    kinds["method"] = methods.find(name).Settings
    return ["only_at", "method.name", *(key for s in _SECTIONS for key in _keys(s, kinds[s]))]


def _change(table: Table, key: str, value: Any) -> None:
    """`key` is `section.name`, a name alone if it is unique, or `subsystems.N.section.name`."""
    subsystems, key = table["subsystems"], key.replace("-", "_")
    if key.startswith("subsystems.") and key.count(".") > 1:
        _, index, key = key.split(".", 2)
        if not (index.isdecimal() and int(index) < len(subsystems)):
            raise SupervoxError(f"subsystems count from 0 to {len(subsystems) - 1}, not {index}")
        subsystems = [subsystems[int(index)]]
    holders = [(table, _own_keys())] + [(each, _subsystem_keys(each)) for each in subsystems]
    known = sorted({name for _, names in holders for name in names})
    matches = [key] if key in known else [name for name in known if name.endswith(f".{key}")]
    if len(matches) > 1:
        raise SupervoxError(f"the setting {key!r} is ambiguous; write {' or '.join(matches)}")
    if not matches:
        raise _unknown(key, known)
    for piece in reversed(matches[0].split(".")):
        value = {piece: value}
    for holder, names in holders:
        if matches[0] in names:
            holder.update(_merged({name: holder.get(name) for name in value}, value))


def _check_names(table: Table, known: list[str]) -> None:
    for section, value in table.items():
        for key in (
            [f"{section}.{name}" for name in value] if isinstance(value, dict) else [section]
        ):
            if key not in known:
                raise _unknown(key, known)


def _unknown(key: str, known: list[str]) -> SupervoxError:
    def likeness(name: str) -> float:
        pairs = (key, name), (key.split(".")[-1], name.split(".")[-1])
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return SupervoxError(f"there is no setting {key!r}; did you mean {max(known, key=likeness)!r}?")


def suggest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]!r}?" if close else f"; choose from {', '.join(known)}"


def _converted(table: Table, kind: Any, section: str = "") -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$.")
        where = where.rstrip("`")
        if cause.startswith("Invalid enum value"):
            for name in where.split("."):
                kind = {field.name: field.type for field in msgspec.structs.fields(kind)}[name]
            cause = f"choose from {', '.join(map(str, get_args(kind)))}"
        raise SupervoxError(f"{'.'.join(filter(None, [section, where]))}: {cause}") from error
