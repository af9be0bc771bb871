"""Make the strings of a field the same however their file was saved."""

import re
import unicodedata
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from corpus.reading.records import Reading

# How a spreadsheet shows a long number. Unlike Reddit's id 1e5, it has a fraction.
_ROUNDED = r"^\d[.,]\d+[eE]\+?\d\d$"
_REMOVED = ["", "[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]"]
# What R, pandas, databases and spreadsheets write for nothing. In a text they are its words.
_NOTHING = ["NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "\\N"]
_REFERENCES = ("author", "thread", "parent", "timeline")
_EMPTY = {
    **dict.fromkeys(("id", "link", *_REFERENCES), pa.array(_REMOVED + _NOTHING)),
    **dict.fromkeys(("label", "author_label"), pa.array(["", *map(str.lower, _NOTHING)])),
}
_EMPTY_OTHERWISE = pa.array(_REMOVED)
_ODD = {"\0": "\ufffd", "\r\n": "\n", "\r": "\n", "\u00a0": " "}


def tidy(field: str, strings: pa.Array, reading: Reading) -> pa.Array:
    # A search of the raw bytes costs far less than the change that it mostly rules out.
    data = strings.buffers()[2].to_pybytes()
    if b"\xef" in data and "\ufffd".encode() in data:
        reading.note(
            "some characters could not be decoded, and read as \ufffd. "
            "If there are many, name the file's encoding with --encoding"
        )
    for odd, usual in _ODD.items():
        if odd.encode()[:1] in data:
            strings = pc.replace_substring(strings, odd, usual)
    if b"\xcc" in data:  # The first byte of the accents that macOS stores apart from letters.
        strings = _normalized(strings, "NFC")
    strings = pc.utf8_trim_whitespace(strings)
    if field.endswith("label"):
        strings = pc.utf8_lower(_normalized(strings, "NFKC"))
        strings = pc.replace_substring_regex(strings, r"^(\d+)[.,]0+$|\.$", r"\1")
    elif field in ("id", *_REFERENCES) and b".0" in data:
        # pandas writes whole numbers so in a column that has gaps.
        strings = pc.replace_substring_regex(strings, r"^(\d+)\.0$", r"\1")
    empty = pc.is_in(strings, _EMPTY.get(field, _EMPTY_OTHERWISE))
    if field in _REFERENCES and (lost := rounded(strings)).true_count:
        reading.note(f"{field} was left empty where a spreadsheet has rounded it")
        empty = pc.or_(empty, lost)
    return pc.if_else(empty, None, strings) if empty.true_count else strings


def rounded(ids: pa.Array) -> pa.Array:
    """Which ids have lost digits, so that different ones may look alike."""
    if not re.search(b"[.,]", ids.buffers()[2] or b""):
        return pa.repeat(False, len(ids))
    return pc.match_substring_regex(ids, _ROUNDED).fill_null(False)


def _normalized(strings: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    each = [string and unicodedata.normalize(form, string) for string in strings.to_pylist()]
    return pa.array(each, pa.string())
