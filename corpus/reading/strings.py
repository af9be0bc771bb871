"""Columns of strings in Arrow, with Python spent only on the rows that need it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.reading.values import each, to_string

NOT_CLEAN = (pa.ArrowException, UnicodeError, TypeError, OverflowError)
"""What Arrow raises for a list that it cannot convert whole."""


def to_strings(values: list[Any], refuse: Callable[[int, str], object]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except NOT_CLEAN:
        return pa.array(each(to_string, values, refuse), pa.string())


def data_of(strings: pa.Array) -> bytes:
    """The bytes of all the strings. Searching them is far faster than a search of each."""
    data = strings.buffers()[2]
    return bytes(data.to_pybytes()) if data else b""


def changed_where(strings: pa.Array, marks: bytes, change: Callable[[int, str], str]) -> pa.Array:
    """Apply `change` to the number and the string of each row that holds one of these bytes."""
    data = data_of(strings)
    places = [np.flatnonzero(np.frombuffer(data, np.uint8) == m) for m in marks if m in data]
    if not places:
        return strings
    bounds = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    marked = np.diff(np.sort(np.concatenate(places)).searchsorted(bounds)) > 0
    marked &= strings.is_valid().to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(marked)
    changed = list(map(change, rows.tolist(), strings.take(rows).to_pylist()))
    return pc.replace_with_mask(strings, marked, pa.array(changed, pa.string()))
