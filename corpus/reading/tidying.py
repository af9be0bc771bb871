"""Make the strings of a field the same however their file was saved."""

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.reading.records import Reading
from harken.corpus.reading.strings import changed_where, data_of
from harken.corpus.unicode import normalize

# How a spreadsheet shows a long number. Unlike Reddit's id 1e5, it has a fraction.
_ROUNDED = r"^\d[.,]\d+[eE]\+?\d\d$"
_REMOVED = ["", "[deleted]", "[removed]", "[deleted by user]"]
_REMOVAL_NOTICE = r"^\[ Removed by (Reddit|moderator)\b.{0,200}\]$"
# What R, pandas, databases and spreadsheets write for nothing. In a text they are its words.
_NOTHING = ["NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "\\N"]
_REFERENCES = ("author", "thread", "parent", "timeline")
_EMPTY = {
    "id": pa.array(_REMOVED + _NOTHING),
    **dict.fromkeys(
        ("link", *_REFERENCES), pa.array([*_REMOVED, *_NOTHING, "nan", "null", "None"])
    ),
    **dict.fromkeys(("label", "author_label"), pa.array(["", *map(str.lower, _NOTHING)])),
}
_EMPTY_OTHERWISE = pa.array(_REMOVED)
# NUL, carriage return, and bytes of the no-break space and of accents stored apart from letters.
_ODD_BYTES = b"\0\r\xa0\xcc"
# In UTF-8, every character outside ASCII begins with one of these bytes.
_NOT_ASCII = bytes(range(0xC2, 0xF5))


def tidy(field: str, strings: pa.Array, reading: Reading) -> pa.Array:
    if strings.null_count == len(strings):
        return strings
    data = data_of(strings)
    if b"\xef" in data and "\ufffd".encode() in data:
        reading.note(
            "some characters could not be decoded, and read as \ufffd. "
            "If there are many, name the file's encoding with --encoding"
        )
    strings = pc.utf8_trim_whitespace(changed_where(strings, _ODD_BYTES, _usual))
    if field.endswith("label"):
        strings = changed_where(strings, _NOT_ASCII, lambda _, label: normalize("NFKC", label))
        strings = pc.utf8_lower(strings)
        strings = pc.replace_substring_regex(strings, r"^(\d+)[.,]0+$|\.$", r"\1")
    elif field in ("id", *_REFERENCES) and b"." in data:
        # pandas writes whole numbers so in a column that has gaps.
        strings = pc.replace_substring_regex(strings, r"^(\d+)\.0$", r"\1")
    empty = pc.is_in(strings, _EMPTY.get(field, _EMPTY_OTHERWISE))
    if field in ("title", "text") and b"[ Removed" in data:
        empty = pc.or_kleene(empty, pc.match_substring_regex(strings, _REMOVAL_NOTICE))
    if field in _REFERENCES and (lost := rounded(strings)).true_count:
        reading.note(f"{field} was left empty where a spreadsheet has rounded it")
        empty = pc.or_(empty, lost)
    return pc.if_else(empty, None, strings) if empty.true_count else strings


def rounded(ids: pa.Array) -> pa.Array:
    """Which ids have lost digits, so that different ones may look alike."""
    if b"." not in (data := data_of(ids)) and b"," not in data:
        return pa.repeat(False, len(ids))
    return pc.match_substring_regex(ids, _ROUNDED).fill_null(False)


def _usual(_: int, text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return normalize("NFC", text.replace("\0", "\ufffd").replace("\u00a0", " "))
