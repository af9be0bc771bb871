"""A raw value as a UTC time. A ValueError gives the reason, never the value."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from dateutil import parser

from harken.corpus.reading.options import DateOrder
from harken.corpus.reading.values import MISSING

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d\d?)?")
_NUMERIC_DATE = re.compile(r"(\d{1,2})(?:([/.-]) ?)(\d{1,2})\2 ?(\d{4}|(?<!-)\d{2})(?!\d),?(.*)")
_SAFE_TO_GUESS = re.compile(
    r"\d{4}[/.-]\d|.*?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I
)
# dateutil would read GMT+2 as two hours behind.
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|\(.*\)$")
_DOTTED_CLOCK = re.compile(r"(?<=[\d,][ T])\d\d?\.\d\d(\.\d\d)?(?![\d.])")
_TWITTER = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) \+0000 (\d{4})")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_UNREADABLE = "is not a time that can be read; write it like 2024-03-01 14:30"


def to_time(value: Any, order: Callable[[str], DateOrder]) -> datetime | None:
    """A time without a zone is taken as UTC. `order` is asked about a date like 03/04/2021."""
    if value is None or isinstance(value, bool):  # Reddit's `edited` is false or a time.
        return None
    try:
        if isinstance(value, date):
            time = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
        elif (spelled := str(value).strip()).lower() in {*MISSING, "true", "false"}:
            return None
        elif _NUMBER.fullmatch(spelled):
            return _from_number(spelled)
        else:
            time = _from_words(spelled, order)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except _ZoneError:
        raise ValueError("names a time zone; write its offset instead, like +02:00") from None
    except (ValueError, OverflowError):
        raise ValueError(_UNREADABLE) from None


def evident_order(value: Any) -> DateOrder | None:
    """The order of day and month that this value proves, if it has a day past 12."""
    if isinstance(value, str) and (match := _NUMERIC_DATE.fullmatch(value.strip())):
        first, second = int(match[1]), int(match[3])
        if (first > 12) != (second > 12):
            return "dmy" if first > 12 else "mdy"
    return None


def _from_number(spelled: str) -> datetime | None:
    number = float(spelled.replace(",", "."))
    if number == 0:
        return None
    if "e" in spelled.lower() and len(spelled) < 14:
        raise ValueError("a spreadsheet has rounded it")
    if 10_000 < number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if re.fullmatch(r"(19|20)\d{6}(\d{6})?", spelled):
        return datetime.strptime(spelled.ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    if number < 1e8:
        raise ValueError("too small for a count of seconds")
    if math.isinf(number):
        raise ValueError("too large for a count of seconds")
    while number >= 1e11:  # Milli-, micro- or nanoseconds.
        number /= 1000
    return _EPOCH + timedelta(seconds=number)


def _from_words(spelled: str, order: Callable[[str], DateOrder]) -> datetime:
    if len(spelled) > 100:
        raise ValueError("too long")
    spelled = _DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), spelled)
    if match := _TWITTER.fullmatch(spelled):
        month, day, clock, year = match.groups()
        spelled = f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day} {clock}"
    elif match := _NUMERIC_DATE.fullmatch(spelled):
        first, _, second, year, clock = match.groups()
        day_first = int(first) == int(second) or order(spelled) == "dmy"
        day, month = (first, second) if day_first else (second, first)
        century = "" if len(year) == 4 else "20" if year < "70" else "19"
        spelled = f"{century}{year}-{int(month):02}-{int(day):02} {clock.strip()}".strip()
        date.fromisoformat(spelled[:10])  # dateutil would swap a month past 12 with the day.
    try:
        return datetime.fromisoformat(spelled.removesuffix(" UTC"))
    except ValueError:
        if not _SAFE_TO_GUESS.match(spelled):
            raise
    spelled = _ZONE_BEFORE_OFFSET.sub(" ", spelled)
    # dateutil fills what is left out from a default, so two defaults show whether anything was.
    one, other = (
        parser.parse(spelled, default=default, tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError("part of the date is missing")
    return one


class _ZoneError(ValueError):
    """An abbreviation such as CST or IST stands for several zones."""


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise _ZoneError
    return seconds
