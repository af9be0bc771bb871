"""Read and write recipes as TOML, and change single settings in them."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from harken.corpus.errors import UsageError
from harken.corpus.units import Unit
from harken.featurize.text.dictionary import empath, read_dictionary
from harken.models.recipes.schema import Recipe

Tables = dict[str, Any]
_EVERY_TRANSFORMER = "transformer."
"""A path that begins so is a setting of each transformer in the recipe."""
_SHIPPED = Path(__file__).parent


def shipped() -> list[str]:
    """List the names of the recipes that ship with Harken."""
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def read_recipe(name: str, changes: Mapping[str, Any] | None = None, unit: Unit = "post") -> Recipe:
    """Read a shipped recipe by name, or one from a file, and change settings by dotted path.

    A recipe for posts is turned into one for `unit`.
    """
    tables = _changed(_read_tables(name, Path()), changes or {})
    tables = _with_dictionaries(_for_unit(tables, unit))
    return _without_twins(_validated(tables))


def own_level(name: str, changes: Mapping[str, Any]) -> Any:
    """Return the unit that a recipe states after these changes, without checking it."""
    return _changed(_read_tables(name, Path()), changes).get("level", "post")


def source(name: str) -> str:
    """Read a recipe's TOML as it was written."""
    return _path(name, Path()).read_text(encoding="utf-8-sig")


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Copy a recipe with settings changed by dotted path."""
    return _validated(_changed(_dumped(recipe), changes))


def setting(recipe: Recipe, path: str) -> Any:
    """Look up a setting by its dotted path. Return None if the recipe does not state it."""
    if path.startswith(_EVERY_TRANSFORMER):
        return getattr(recipe.transformers[0], path.removeprefix(_EVERY_TRANSFORMER))
    value: Any = _dumped(recipe)
    for key in path.split("."):
        value = (value or {}).get(key)
    return value


def parse_change(change: str) -> tuple[str, Any]:
    """Parse a change such as `estimator.c=0.5` into its path and value.

    A value that is not TOML is a string, so it needs no quotes.
    """
    path, equals, value = map(str.strip, change.partition("="))
    if not equals:
        raise UsageError("--set takes a setting and its value, as in --set estimator.c=0.5.")
    with suppress(tomllib.TOMLDecodeError):
        return path, tomllib.loads(f"value = {value}")["value"]
    return path, value


def to_toml(recipe: Recipe) -> str:
    """Write a recipe with every default spelled out, so it means the same to a later Harken."""
    return tomli_w.dumps(_dumped(recipe), multiline_strings=True)


def from_toml(text: str) -> Recipe:
    """Parse what `to_toml` wrote. No other file is read."""
    return _validated(tomllib.loads(text))


def _dumped(recipe: Recipe) -> Tables:
    return recipe.model_dump(mode="json", exclude_none=True)


def _validated(tables: Tables) -> Recipe:
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(key) for key in first["loc"] if "[" not in str(key)) or "as a whole"
        unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        reason = "there is no such setting" if unknown else first["msg"]
        raise UsageError(
            f"The recipe {tables.get('name')} is wrong, {place}: "
            f"{reason.removeprefix('Value error, ')}."
        ) from None


def _path(name: str, folder: Path) -> Path:
    return _SHIPPED / f"{name}.toml" if name in shipped() else folder / Path(name).expanduser()


def _read_tables(name: str, folder: Path, within: tuple[Path, ...] = ()) -> Tables:
    """Read a recipe's file. `within` holds the files that led to it, to catch a circle."""
    path = _path(name, folder).resolve()
    if path in within:
        raise UsageError(f"The recipe {name} is built on itself.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        raise UsageError(
            f"There is no recipe {name}. Name a TOML file, or one of {', '.join(shipped())}."
        ) from None
    except ValueError as error:
        raise UsageError(f"{name} is not TOML: {error}.") from None
    resolved = _resolved(tables, path.parent, (*within, path))
    return resolved | {"name": tables.get("name", path.stem)}


def _resolved(tables: Tables, folder: Path, within: tuple[Path, ...]) -> Tables:
    """Read in each `base`, and take each path from the folder of the recipe's file."""
    for block in _subtables(tables, "features").values():
        file = block.get("file")
        if isinstance(file, str) and "://" not in file:
            block["file"] = str(folder / Path(file).expanduser())
    estimator = tables.get("estimator")
    if isinstance(estimator, dict) and "backbone" in estimator:
        backbone = folder / str(estimator["backbone"])
        if backbone.is_dir():
            estimator["backbone"] = str(backbone)
    for name, member in _subtables(tables, "members").items():
        tables["members"][name] = _resolved(member, folder, within)
    base = _read_tables(str(tables.pop("base")), folder, within) if "base" in tables else {}
    return _merged(base, tables)


def _subtables(tables: Tables, key: str) -> dict[str, Tables]:
    inner = tables.get(key)
    if not isinstance(inner, dict):
        return {}
    return {name: table for name, table in inner.items() if isinstance(table, dict)}


def _changed(tables: Tables, changes: Mapping[str, Any]) -> Tables:
    for path, value in changes.items():
        targets = [path]
        if path.startswith(_EVERY_TRANSFORMER):
            key = path.removeprefix(_EVERY_TRANSFORMER)
            targets = [prefix + key for prefix in _transformer_paths(tables)]
        for target in targets:
            tables = _merged(tables, _nested(target, value))
    return tables


def _nested(path: str, value: Any) -> Tables:
    """Build the tables that hold only this value, at this dotted path."""
    key, dot, rest = path.partition(".")
    return {key: _nested(rest, value) if dot else value}


def _transformer_paths(tables: Tables, path: str = "") -> Iterator[str]:
    estimator = tables.get("estimator")
    if isinstance(estimator, dict) and estimator.get("kind") == "transformer":
        yield f"{path}estimator."
    for name, member in _subtables(tables, "members").items():
        yield from _transformer_paths(member, f"{path}members.{name}.")


def _without_twins(recipe: Recipe) -> Recipe:
    """Merge members that `--backbone` has made the same into one, with the weight of all."""
    members: dict[str, Recipe] = {}
    for name, member in recipe.members.items():
        member = _without_twins(member)
        twin = _twin_of(member, members) if member.is_slow else None
        if twin is None:
            members[name] = member
        else:
            weight = member.weight + members[twin].weight
            members[twin] = member.model_copy(update={"weight": weight})
    return recipe.model_copy(update={"members": members})


def _twin_of(member: Recipe, others: Mapping[str, Recipe]) -> str | None:
    """Name the first of the others that differs from the member in no more than its weight."""
    for name, other in others.items():
        if member == other.model_copy(update={"weight": member.weight}):
            return name
    return None


def _merged(base: Tables, over: Tables) -> Tables:
    """Lay one set of tables over another.

    `false` removes a table, and a table of another kind takes its place whole.
    """
    if not _same_kind(base, over):
        return over
    merged = dict(base)
    for key, value in over.items():
        if isinstance(base.get(key), dict) and value is False:
            del merged[key]
        elif isinstance(base.get(key), dict) and isinstance(value, dict) and key != "search":
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    if "search" in merged and "search" not in over:
        # What is gone can no longer be searched.
        merged["search"] = {
            path: values
            for path, values in base["search"].items()
            if _still_holds(merged, base, path)
        }
    return merged


def _still_holds(tables: Any, base: Any, path: str) -> bool:
    """Tell whether the tables on this path are still there, and of the kind that they were."""
    key, _, rest = path.partition(".")
    if not rest or not isinstance(base.get(key), dict):
        return True
    inner = tables.get(key)
    return (
        isinstance(inner, dict)
        and _same_kind(base[key], inner)
        and _still_holds(inner, base[key], rest)
    )


def _same_kind(base: Tables, over: Tables) -> bool:
    return all(over.get(key, base[key]) == base[key] for key in base.keys() & {"kind", "block"})


def _for_unit(tables: Tables, unit: Unit) -> Tables:
    if tables.get("level", "post") == "post":
        tables["level"] = unit
    for member in _subtables(tables, "members").values():
        _for_unit(member, tables["level"])
    return tables


def _with_dictionaries(tables: Tables) -> Tables:
    for block in _subtables(tables, "features").values():
        if "file" in block:
            block["dictionary"] = read_dictionary(str(block.pop("file")))
        elif block.get("block") == "lexicon" and "dictionary" not in block:
            block["dictionary"] = empath()
    for member in _subtables(tables, "members").values():
        _with_dictionaries(member)
    return tables
