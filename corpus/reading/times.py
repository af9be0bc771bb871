"""Convert raw values to UTC times. A ValueError gives the reason, and never the value."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Any

from dateutil import parser

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import DateOrder
from harken.corpus.reading.records import Columns, Reading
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
_NO_TIME = MISSING | {"true", "false"}
_GIVE_DATE_ORDER = "Pass --date-order dmy or --date-order mdy."
_UNREADABLE = "is not a time that can be read; write it like 2024-03-01 14:30"


def to_time(value: Any, order: Callable[[str], DateOrder]) -> datetime | None:
    """Convert a date, a number or a string to a UTC time.

    A time without a zone is taken as UTC. `order` is asked about a date like 03/04/2021.
    """
    if value is None or isinstance(value, bool):  # Reddit's `edited` is false or a time.
        return None
    try:
        if isinstance(value, datetime):
            return _in_utc(value)
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
        spelled = str(value).strip()
        if spelled.lower() in _NO_TIME:
            return None
        if _NUMBER.fullmatch(spelled):
            return _from_number(spelled)
        return _in_utc(_from_words(spelled, order))
    except _ZoneError:
        raise ValueError("names a time zone; write its offset instead, like +02:00") from None
    except (ValueError, OverflowError):
        raise ValueError(_UNREADABLE) from None


@dataclass
class DateOrderFinder:
    """Tells whether a file's dates put the day or the month first.

    The answer comes from the option, or else from the first date whose day passes 12.
    """

    reading: Reading
    read_again: Callable[[], Iterator[Columns]]
    """Reads the file from its start."""
    proven: DateOrder | None = None

    def __call__(self, value: str) -> DateOrder:
        if self.reading.options.date_order:
            return self.reading.options.date_order
        name = self.reading.file.name
        evident = _evident_order(value)
        if self.proven is None:
            self.proven = evident or self._search()
        if self.proven is None:
            raise UsageError(
                f"{name} has dates like {value.split()[0][:10]}, and none shows whether the day "
                f"or the month comes first. {_GIVE_DATE_ORDER}"
            )
        if evident not in (None, self.proven):
            raise UsageError(
                f"{name} has some dates with the day first and some with the month first. "
                f"Mend them, or have one kind rejected: {_GIVE_DATE_ORDER.lower()}"
            )
        return self.proven

    def _search(self) -> DateOrder | None:
        for columns in self.read_again():
            for value in chain(columns.get("created_at", ()), columns.get("edited_at", ())):
                order = _evident_order(value)
                if order:
                    return order
        return None


def _evident_order(value: Any) -> DateOrder | None:
    """Return the order of day and month that this value proves, if it has a day past 12."""
    match = _NUMERIC_DATE.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None:
        return None
    first_is_day = int(match[1]) > 12
    second_is_day = int(match[3]) > 12
    if first_is_day == second_is_day:
        return None
    return "dmy" if first_is_day else "mdy"


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _from_number(spelled: str) -> datetime | None:
    """Read a spreadsheet's count of days, a date like 20240301, or a Unix time."""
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
    spelled = _year_first(spelled, order)
    try:
        return datetime.fromisoformat(spelled.removesuffix(" UTC"))
    except ValueError:
        if not _SAFE_TO_GUESS.match(spelled):
            raise
    spelled = _ZONE_BEFORE_OFFSET.sub(" ", spelled)
    # dateutil fills what is left out from a default, so two defaults show whether anything was.
    time = parser.parse(spelled, default=datetime(2000, 1, 1), tzinfos=_offset)
    if time != parser.parse(spelled, default=datetime(2004, 3, 2), tzinfos=_offset):
        raise ValueError("part of the date is missing")
    return time


def _year_first(spelled: str, order: Callable[[str], DateOrder]) -> str:
    """Rewrite Twitter's dates, and those like 03/04/2021, in ISO's order. Others stay as given."""
    match = _TWITTER.fullmatch(spelled)
    if match:
        month, day, clock, year = match.groups()
        return f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day} {clock}"
    match = _NUMERIC_DATE.fullmatch(spelled)
    if match is None:
        return spelled
    first, _, second, year, clock = match.groups()
    is_day_first = int(first) == int(second) or order(spelled) == "dmy"
    day, month = (first, second) if is_day_first else (second, first)
    if len(year) == 2:
        year = f"20{year}" if year < "70" else f"19{year}"
    iso_date = f"{year}-{int(month):02}-{int(day):02}"
    date.fromisoformat(iso_date)  # dateutil would swap a month past 12 with the day.
    return f"{iso_date} {clock.strip()}".strip()


class _ZoneError(ValueError):
    """An abbreviation such as CST or IST stands for several zones."""


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise _ZoneError
    return seconds
