"""Make columns of strings that are the same however their file was saved.

The work is done in Arrow, and Python sees only the rows that need it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.reading.records import Reading
from harken.corpus.reading.values import NULL_MARKERS, Refuse, convert_all, to_string
from harken.corpus.unicode import normalize

NOT_CLEAN = (pa.ArrowException, UnicodeError, TypeError, OverflowError)
"""What Arrow raises for a list that it cannot convert whole."""

# How a spreadsheet shows a long number. Unlike Reddit's id 1e5, it has a fraction.
_ROUNDED = r"^\d[.,]\d+[eE]\+?\d\d$"
_REMOVED = ["", "[deleted]", "[removed]", "[deleted by user]"]
_REMOVAL_NOTICE = r"^\[ Removed by (Reddit|moderator)\b.{0,200}\]$"
_REFERENCES = ("author", "thread", "parent", "timeline")
_NO_ID = pa.array([*_REMOVED, *NULL_MARKERS])
_NO_REFERENCE = pa.array([*_REMOVED, *NULL_MARKERS, "nan", "null", "None"])
_NO_LABEL = pa.array(["", *map(str.lower, NULL_MARKERS)])
# In a text, a null marker is the author's own word.
_NO_TEXT = pa.array(_REMOVED)
_MISSING_BY_FIELD = {
    "id": _NO_ID,
    "link": _NO_REFERENCE,
    "label": _NO_LABEL,
    "author_label": _NO_LABEL,
    **dict.fromkeys(_REFERENCES, _NO_REFERENCE),
}
# NUL, carriage return, and bytes of the no-break space and of accents stored apart from letters.
_ODD_BYTES = b"\0\r\xa0\xcc"
# In UTF-8, every character outside ASCII begins with one of these bytes.
_NOT_ASCII = bytes(range(0xC2, 0xF5))


def to_strings(values: list[Any], refuse: Refuse) -> pa.Array:
    """Convert raw values to strings, one by one only if Arrow cannot convert them whole."""
    try:
        return pa.array(values, pa.string())
    except NOT_CLEAN:
        return pa.array(convert_all(to_string, values, refuse), pa.string())


def tidy(field: str, strings: pa.Array, reading: Reading) -> pa.Array:
    """Trim and normalise a field's strings, and make null those that stand for no value."""
    if strings.null_count == len(strings):
        return strings
    data = _all_bytes(strings)
    if b"\xef" in data and "\ufffd".encode() in data:
        reading.note(
            "some characters could not be decoded, and read as \ufffd. "
            "If there are many, name the file's encoding with --encoding"
        )
    strings = change_where(strings, _ODD_BYTES, lambda _, text: _normalize_text(text))
    strings = pc.utf8_trim_whitespace(strings)
    if field.endswith("label"):
        strings = change_where(strings, _NOT_ASCII, lambda _, label: normalize("NFKC", label))
        strings = pc.utf8_lower(strings)
        strings = pc.replace_substring_regex(strings, r"^(\d+)[.,]0+$|\.$", r"\1")
    elif field in ("id", *_REFERENCES) and b"." in data:
        # pandas writes whole numbers so in a column that has gaps.
        strings = pc.replace_substring_regex(strings, r"^(\d+)\.0$", r"\1")

    is_missing = pc.is_in(strings, _MISSING_BY_FIELD.get(field, _NO_TEXT))
    if field in ("title", "text") and b"[ Removed" in data:
        is_missing = pc.or_kleene(is_missing, pc.match_substring_regex(strings, _REMOVAL_NOTICE))
    if field in _REFERENCES:
        rounded = is_rounded(strings)
        if rounded.true_count:
            reading.note(f"{field} was left empty where a spreadsheet has rounded it")
            is_missing = pc.or_(is_missing, rounded)
    return pc.if_else(is_missing, None, strings) if is_missing.true_count else strings


def is_rounded(ids: pa.Array) -> pa.Array:
    """Mark the ids that have lost digits, so that different ones may look alike."""
    data = _all_bytes(ids)
    if b"." not in data and b"," not in data:
        return pa.repeat(False, len(ids))
    return pc.match_substring_regex(ids, _ROUNDED).fill_null(False)


def change_where(strings: pa.Array, marks: bytes, change: Callable[[int, str], str]) -> pa.Array:
    """Replace each string that holds one of the bytes `marks` with `change(row, string)`."""
    data = _all_bytes(strings)
    codes = np.frombuffer(data, np.uint8)
    places = [np.flatnonzero(codes == mark) for mark in marks if mark in data]
    if not places:
        return strings
    bounds = np.frombuffer(
        strings.buffers()[1], np.int32, count=len(strings) + 1, offset=4 * strings.offset
    )
    marks_before = np.sort(np.concatenate(places)).searchsorted(bounds)
    is_marked = np.diff(marks_before) > 0
    is_marked &= strings.is_valid().to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(is_marked)
    changed = list(map(change, rows.tolist(), strings.take(rows).to_pylist()))
    return pc.replace_with_mask(strings, is_marked, pa.array(changed, pa.string()))


def _all_bytes(strings: pa.Array) -> bytes:
    """Return the bytes of all the strings. One search of them is far faster than one of each."""
    data = strings.buffers()[2]
    return bytes(data.to_pybytes()) if data else b""


def _normalize_text(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return normalize("NFC", text.replace("\0", "\ufffd").replace("\u00a0", " "))
