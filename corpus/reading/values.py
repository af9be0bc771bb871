"""Convert raw values to strings, counts or flags.

A ValueError gives the reason, and never the value.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

Refuse = Callable[[int, str], object]
"""Is given the row of a value that cannot be converted, and the reason."""

NULL_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "\\N")
"""What R, pandas, databases and spreadsheets write for a missing value."""
MISSING = frozenset({"", "-", "nat", "none", *map(str.lower, NULL_MARKERS)})
"""A missing count, flag or time, in lower case. Unlike a name, none of them could be a word."""

_GROUPED = re.compile(r"[-+]?\d{1,3}([,. '\u00a0\u202f]\d{3})+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TRUE = ("true", "t", "yes", "1")
_FALSE = ("false", "f", "no", "0")


def convert_all(convert: Callable[[Any], Any], values: list[Any], refuse: Refuse) -> list[Any]:
    """Convert every value. One that cannot be converted is refused, and becomes None."""
    converted = []
    for row, value in enumerate(values):
        try:
            converted.append(convert(value))
        except ValueError as error:
            converted.append(None)
            refuse(row, str(error))
    return converted


def to_string(value: Any) -> str | None:
    """Convert a single value to a valid string. A whole float loses its ".0"."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        if abs(value) >= 1e15:  # It has lost digits, and is spelled so as to show that.
            return f"{value:.15E}"
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, dict | list):
        raise ValueError("holds a list or an object")
    return None if value is None else str(value)


def to_int(value: Any) -> int | None:
    """Convert a value to a whole number. Its digits may be grouped, as in 1,200."""
    spelled = str(value).strip().lower()
    if spelled in MISSING:
        return None
    if isinstance(value, str) and _GROUPED.fullmatch(spelled):
        spelled = re.sub(r"[^-\d]", "", spelled)
    try:
        number = Decimal(spelled.replace(",", ".").replace("−", "-"))
        if abs(number) < 2**63 and number == int(number):
            return int(number)
    except ArithmeticError:
        pass
    raise ValueError("is not a whole number")


def to_bool(value: Any) -> bool | None:
    """Convert a value such as "yes" or 0 to a flag."""
    spelled = str(value).strip().lower()
    if spelled in MISSING:
        return None
    if spelled not in _TRUE and spelled not in _FALSE:
        raise ValueError("is neither true nor false")
    return spelled in _TRUE


def unescape(text: Any) -> Any:
    """Undo the three escapes that Reddit and Twitter add to what was typed."""
    if type(text) is not str:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
