"""Read the rows of a pandas DataFrame as records."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from harken.corpus.reading.columns import USUAL, match_columns, recognised
from harken.corpus.reading.options import FIELDS, ReadOptions
from harken.corpus.reading.records import Chunk, Reading, Row, chunked
from harken.corpus.schema import KEY

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 1024
_PLAIN_TYPES = (str, bytes, bool, int, float, dict, list, type(None))


def chunks(frame: "pd.DataFrame", reading: Reading) -> Iterator[Chunk]:
    """Yield the frame's records. A line is a row's position, counted from 0 as `iloc` does."""
    frame = _with_named_index(frame)
    names = [column_name(label) for label in frame.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if recognised(repeated, reading):
        match_columns(names, reading)  # A record keeps one column of each name, so this refuses.
    if reading.anchor == "text" and set(KEY) <= set(names):
        reading.options = _with_every_field(reading.options, names)
    yield from chunked(_rows(frame, names))


def column_name(label: Hashable) -> str:
    """Spell a column's label as a name. The levels of a MultiIndex are joined with dots."""
    if isinstance(label, tuple):
        return ".".join(str(part) for part in label if part != "")
    return str(label)


def plain_values(column: "pd.Series[Any]") -> list[Any]:
    """List a column's values, with None for each of pandas' ways to say that one is missing."""
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else _plain_value(value) for value, is_missing in cells]


def _plain_value(value: Any) -> Any:
    """Convert a cell to a value that a file could have held."""
    if type(value) in _PLAIN_TYPES or isinstance(value, date):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return None  # An embedding beside the text is large, and is of no use here.
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple | set):
        return list(value)
    if isinstance(value, dict):
        return dict(value)
    return str(value)


def _with_named_index(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Make a column of each level of the index that has a name, as saving the frame would."""
    names = frame.index.names
    levels = [
        level
        for level, name in enumerate(names)
        if name is not None and name not in frame.columns and name not in names[:level]
    ]
    return frame.reset_index(level=levels) if levels else frame


def _with_every_field(options: ReadOptions, names: list[str]) -> ReadOptions:
    """Also read the fields that have no usual name, from a frame that Harken itself made.

    Its posts keep their source and kind, so that a store knows them again.
    """
    columns = {
        field: field
        for field in FIELDS
        if field in names and field not in USUAL and field not in options.columns.values()
    }
    if options.source:
        columns.pop("source", None)
    return replace(options, columns=columns | dict(options.columns))


def _rows(frame: "pd.DataFrame", names: list[str]) -> Iterator[Row]:
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS]
        columns = [plain_values(column) for _, column in batch.items()]
        for row in range(len(batch)):
            record = {name: values[row] for name, values in zip(names, columns, strict=True)}
            characters = sum(len(value) for value in record.values() if isinstance(value, str))
            yield start + row, record, characters
