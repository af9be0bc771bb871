"""Raw values as strings, counts or flags. A ValueError gives the reason, never the value."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

MISSING = frozenset({"", "-", "na", "n/a", "nan", "nat", "null", "none", "\\n", "#n/a"})
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. '\u00a0\u202f]\d{3})+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FLAGS = {"true": True, "t": True, "yes": True, "1": True} | dict.fromkeys(
    ("false", "f", "no", "0"), False
)


def each(
    convert: Callable[[Any], Any], values: list[Any], refuse: Callable[[int, str], object]
) -> list[Any]:
    """The converted values. One that cannot be is None, and `refuse` gets its row and reason."""
    converted = []
    for row, value in enumerate(values):
        try:
            converted.append(convert(value))
        except ValueError as error:
            converted.append(None)
            refuse(row, str(error))
    return converted


def to_string(value: Any) -> str | None:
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
    if value is None or (spelled := str(value).strip().lower()) in MISSING:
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
    if (spelled := str(value).strip().lower()) in MISSING:
        return None
    if spelled not in _FLAGS:
        raise ValueError("is neither true nor false")
    return _FLAGS[spelled]


def unescape(text: Any) -> Any:
    """Undo the three escapes that Reddit and Twitter add to what was typed."""
    if type(text) is not str:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
