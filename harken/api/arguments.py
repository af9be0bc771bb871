"""Check the API's arguments, and convert them to what the jobs take."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import date
from numbers import Integral, Real
from typing import Any

import pandas as pd

from harken.corpus.errors import UsageError
from harken.corpus.reading.containers.frame import column_name, plain_values
from harken.corpus.reading.options import ReadOptions
from harken.jobs.cli.read_options import ReadFlags
from harken.jobs.runtime.resources import Placement

_READING_OPTIONS = {"columns", *(flag.name for flag in fields(ReadFlags))} - {"column"}
_LONGEST_PATH = 1024


def as_list(given: Any) -> list[Any]:
    """List the values of an argument that takes none, one or several."""
    if given is None:
        return []
    is_one = isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def as_path(name: str, given: Any) -> str:
    """Convert a path or a URL to a string."""
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"`{name}` takes a path, not a {type(given).__name__}.")
    return os.fspath(given)


def optional_path(name: str, given: Any) -> str | None:
    """Convert a path, a URL or a name to a string, if one was given."""
    return None if given is None else as_path(name, given)


def as_inputs(name: str, given: Any) -> list[str | pd.DataFrame]:
    """List the paths and DataFrames of an argument that takes one or several."""
    # Texts would be taken for paths, and then be quoted in an error.
    problem = UsageError(
        f"`{name}` takes a DataFrame, a path or a list of them. "
        'Put texts in a DataFrame, as in pd.DataFrame({"text": texts}).'
    )
    if isinstance(given, pd.Series | Mapping):
        raise problem
    inputs = []
    for item in as_list(given):
        if isinstance(item, pd.DataFrame):
            inputs.append(_with_plain_values(item))
        elif isinstance(item, str | os.PathLike) and _could_be_a_path(os.fspath(item)):
            inputs.append(os.fspath(item))
        else:
            raise problem
    return inputs


def as_frame(texts: Any) -> pd.DataFrame:
    """Make a DataFrame of one text or several. A Series keeps its index."""
    if isinstance(texts, pd.DataFrame):
        return texts
    if isinstance(texts, pd.Series):
        return texts.to_frame("text")
    is_unordered = isinstance(texts, Mapping | set | frozenset)
    if is_unordered or not isinstance(texts, Iterable) or getattr(texts, "ndim", 1) != 1:
        raise UsageError(
            "`texts` takes a string, a list of strings, a Series or a DataFrame, not this "
            f"{type(texts).__name__}. To read a file, use harken.read()."
        )
    values = texts.to_pylist() if hasattr(texts, "to_pylist") else as_list(texts)
    return pd.Series(values, dtype=object).to_frame("text")


def as_read_options(options: Mapping[str, Any]) -> ReadOptions:
    """Convert the keywords of `harken.read`, by the rules of the command's flags."""
    unknown = sorted(options.keys() - _READING_OPTIONS)
    if unknown:
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    flags = dict(options)
    columns = flags.pop("columns", None) or {}
    if not isinstance(columns, Mapping):
        raise UsageError('`columns` gives each field its column, as in columns={"text": "Body"}.')
    flags["column"] = [
        f"{field}={'' if label is None else column_name(label)}" for field, label in columns.items()
    ]
    flags["community"] = [str(name) for name in as_list(flags.get("community"))]
    for name in ("since", "until"):
        time = flags.get(name)
        if time is not None:
            flags[name] = time.isoformat() if isinstance(time, date) else str(time)
    check_choice("date_order", flags.get("date_order"), ["dmy", "mdy", None])
    return ReadFlags(**flags).options()


def as_placement(actors: int | None, gpus_per_actor: float | None) -> Placement:
    """Check and convert what a caller asks of a job's actors."""
    check_number("actors", actors, least=1)
    check_number("gpus_per_actor", gpus_per_actor, least=0, most=1, whole=False)
    return Placement(gpus_per_actor=gpus_per_actor, actors=actors)


def check_choice(name: str, value: object, choices: list[str | None]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        spelled = " or ".join(f'"{choice}"' for choice in choices if choice)
        raise UsageError(f"`{name}` takes {spelled}.")


def check_number(
    name: str, value: Any, least: int, most: float = math.inf, *, whole: bool = True
) -> None:
    """Refuse a number that is out of range. None passes."""
    if value is None:
        return
    if not isinstance(value, Integral if whole else Real) or not least <= value <= most:  # type: ignore[operator]
        upper = f" to {most:,}" if most < math.inf else ""
        raise UsageError(f"`{name}` takes a {'whole ' if whole else ''}number from {least}{upper}.")


def _could_be_a_path(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_PATH and "\n" not in text


def _with_plain_values(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace objects of the caller's own classes, which a job's process could not import."""
    frame = frame.copy(deep=False)
    frame.attrs = {}
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype == object:
            frame.isetitem(place, pd.Series(plain_values(column), frame.index, dtype=object))
    return frame
