"""Recipes as TOML: the shipped ones, a user's own, and changes to single settings."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from harken.corpus.errors import UsageError
from harken.corpus.units import Unit
from harken.featurize.text.dictionary import empath, read_dictionary
from harken.models.recipes.schema import Recipe

Tables = dict[str, Any]
_EVERY = "transformer."
"""A path that begins so is a setting of each transformer in the recipe."""
_SHIPPED = Path(__file__).parent


def shipped() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def read_recipe(
    name: str, changes: Mapping[str, Any] | None = None, level: Unit = "post"
) -> Recipe:
    """The shipped recipe of this name or the one in this file, with settings changed by path.

    One for posts is taken to `level`.
    """
    tables = _changed(_tables(name, Path(), ()), changes or {})
    return _without_twins(_validated(_with_dictionaries(_at_level(tables, level))))


def own_level(name: str, changes: Mapping[str, Any]) -> Any:
    return _changed(_tables(name, Path(), ()), changes).get("level", "post")


def source(name: str) -> str:
    return _path(name, Path()).read_text(encoding="utf-8-sig")


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    return _validated(_changed(_dumped(recipe), changes))


def setting(recipe: Recipe, path: str) -> Any:
    """None if the recipe does not state it."""
    if path.startswith(_EVERY):
        return getattr(recipe.transformers[0], path.removeprefix(_EVERY))
    found: Any = _dumped(recipe)
    for key in path.split("."):
        found = (found or {}).get(key)
    return found


def parse_change(change: str) -> tuple[str, Any]:
    """From `estimator.c=0.5`. A value that is not TOML is a string, so it needs no quotes."""
    path, equals, value = map(str.strip, change.partition("="))
    if not equals:
        raise UsageError("--set takes a setting and its value, as in --set estimator.c=0.5.")
    with suppress(tomllib.TOMLDecodeError):
        return path, tomllib.loads(f"value = {value}")["value"]
    return path, value


def to_toml(recipe: Recipe) -> str:
    """Whole, with every default spelled out, so that it means the same to a later Harken."""
    return tomli_w.dumps(_dumped(recipe), multiline_strings=True)


def from_toml(text: str) -> Recipe:
    """For what `to_toml` wrote. It reads no other file."""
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


def _tables(name: str, folder: Path, within: tuple[Path, ...]) -> Tables:
    if (path := _path(name, folder).resolve()) in within:
        raise UsageError(f"The recipe {name} is built on itself.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        raise UsageError(
            f"There is no recipe {name}. Name a TOML file, or one of {', '.join(shipped())}."
        ) from None
    except ValueError as error:
        raise UsageError(f"{name} is not TOML: {error}.") from None
    return _on_bases(tables, path.parent, (*within, path)) | {"name": tables.get("name", path.stem)}


def _on_bases(tables: Tables, folder: Path, within: tuple[Path, ...]) -> Tables:
    """With each `base` read in, and each path taken from the file's own folder."""
    for block in _inner(tables, "features").values():
        if isinstance(file := block.get("file"), str) and "://" not in file:
            block["file"] = str(folder / Path(file).expanduser())
    own = tables.get("estimator")
    if isinstance(own, dict) and "backbone" in own and (folder / str(own["backbone"])).is_dir():
        own["backbone"] = str(folder / own["backbone"])
    for name, member in _inner(tables, "members").items():
        tables["members"][name] = _on_bases(member, folder, within)
    base = _tables(str(tables.pop("base")), folder, within) if "base" in tables else {}
    return _merged(base, tables)


def _inner(tables: Tables, key: str) -> dict[str, Tables]:
    inner = tables.get(key)
    return {k: v for k, v in inner.items() if isinstance(v, dict)} if type(inner) is dict else {}


def _changed(tables: Tables, changes: Mapping[str, Any]) -> Tables:
    for path, value in changes.items():
        paths = [path]
        if path.startswith(_EVERY):
            paths = [own + path.removeprefix(_EVERY) for own in _transformers(tables)]
        for own in paths:
            change = reduce(lambda inner, key: {key: inner}, reversed(own.split(".")), value)
            tables = _merged(tables, change)
    return tables


def _transformers(tables: Tables, path: str = "") -> Iterator[str]:
    if isinstance(own := tables.get("estimator"), dict) and own.get("kind") == "transformer":
        yield f"{path}estimator."
    for name, member in _inner(tables, "members").items():
        yield from _transformers(member, f"{path}members.{name}.")


def _without_twins(recipe: Recipe) -> Recipe:
    """Members that `--backbone` has made the same are one, with the weight of all."""
    members: dict[str, Recipe] = {}
    for name, member in recipe.members.items():
        own = _without_twins(member)
        same = (n for n, m in members.items() if own == m.model_copy(update={"weight": own.weight}))
        if own.is_slow and (twin := next(same, None)):
            name, own = twin, own.model_copy(update={"weight": own.weight + members[twin].weight})
        members[name] = own
    return recipe.model_copy(update={"members": members})


def _merged(base: Tables, over: Tables) -> Tables:
    """`false` removes a table, and a table of another kind takes its place whole."""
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
        merged["search"] = {p: v for p, v in base["search"].items() if _holds(merged, base, p)}
    return merged


def _holds(tables: Any, base: Any, path: str) -> bool:
    """Whether the tables on this path are still there, and of the kind that they were."""
    key, _, rest = path.partition(".")
    if not rest or not isinstance(base.get(key), dict):
        return True
    inner = tables.get(key)
    return (
        isinstance(inner, dict) and _same_kind(base[key], inner) and _holds(inner, base[key], rest)
    )


def _same_kind(base: Tables, over: Tables) -> bool:
    return all(over.get(key, base[key]) == base[key] for key in base.keys() & {"kind", "block"})


def _at_level(tables: Tables, level: Unit) -> Tables:
    if tables.get("level", "post") == "post":
        tables["level"] = level
    for member in _inner(tables, "members").values():
        _at_level(member, tables["level"])
    return tables


def _with_dictionaries(tables: Tables) -> Tables:
    for block in _inner(tables, "features").values():
        if "file" in block:
            block["dictionary"] = read_dictionary(str(block.pop("file")))
        elif block.get("block") == "lexicon" and "dictionary" not in block:
            block["dictionary"] = empath()
    for member in _inner(tables, "members").values():
        _with_dictionaries(member)
    return tables
