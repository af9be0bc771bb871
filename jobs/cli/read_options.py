"""The options of every verb that takes INPUT, declared once."""

import dataclasses
import re
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from harken.corpus.errors import UsageError

if TYPE_CHECKING:
    from harken.corpus.reading.options import ReadOptions

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


@dataclasses.dataclass(frozen=True)
class ReadFlags:
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="The column that holds a field, as in text=Body."),
    ] = None
    source: Annotated[
        str | None, Option(metavar="NAME", help="Keeps apart sites whose ids could collide.")
    ] = None
    site: Annotated[
        str | None, Option(metavar="URL", help="The forum's address, to make links from.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="How to read a date like 03/04/2021.")
    ] = None
    private: Annotated[bool, Option("--private", help="Read private messages too.")] = False
    community: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only these; repeat it or use commas.")
    ] = None
    since: Annotated[
        str | None, Option(metavar="WHEN", help="Only posts from 2024-03-01, or 7d or 12h ago.")
    ] = None
    until: Annotated[
        str | None, Option(metavar="WHEN", help="Only posts up to this; a day counts whole.")
    ] = None
    sample: Annotated[
        float, Option(metavar="SHARE", help="Only this share of posts, the same in every run.")
    ] = 1.0

    def options(self) -> "ReadOptions":
        from harken.corpus.reading.options import ReadOptions

        pairs = [pair.partition("=") for pair in self.column or []]
        if not all(equals for _, equals, _ in pairs):
            raise UsageError("--column takes a field and its column, as in --column text=Body.")
        return ReadOptions(
            columns={field.strip().lower(): name for field, _, name in pairs},
            source=self.source,
            site=self.site,
            encoding=self.encoding,
            date_order=self.date_order,
            private=self.private,
            communities=listed(self.community),
            since=moment("--since", self.since),
            before=moment("--until", self.until, timedelta(days=1)),
            sample=self.sample,
        )


def listed(given: list[str] | None) -> tuple[str, ...]:
    """For an option that may be repeated, or hold several values between commas."""
    return tuple(filter(None, ",".join(given or []).split(",")))


def moment(
    flag: str, value: str | None, into_day: timedelta = timedelta(), units: str = "dh"
) -> datetime | None:
    """By default there are no minutes: whoever writes 6m for the age of posts means months."""
    if value is None:
        return None
    try:
        if ago := re.fullmatch(rf"(\d+)([{units}])", value):
            return datetime.now(UTC) - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]])
        time = datetime.fromisoformat(value)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{flag} {value} is not a time. Write 2024-03-01, 2024-03-01T14:30, 7d or 12h."
        ) from None
    time += into_day if len(value) <= len(str(date.max)) else timedelta()
    return time if time.tzinfo else time.replace(tzinfo=UTC)
