"""Parse the options of every command that takes INPUT."""

import dataclasses
import re
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Literal

from harken.corpus.errors import UsageError

if TYPE_CHECKING:
    from harken.corpus.reading.options import ReadOptions

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


@dataclasses.dataclass(frozen=True)
class ReadFlags:
    """The options as they are typed."""

    column: list[str] | None = None
    source: str | None = None
    site: str | None = None
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    private: bool = False
    community: list[str] | None = None
    since: str | None = None
    until: str | None = None
    sample: float = 1.0

    def options(self) -> "ReadOptions":
        """Parse them into what the reader takes."""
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
            before=moment("--until", self.until, into_day=timedelta(days=1)),
            sample=self.sample,
        )


def listed(given: list[str] | None) -> tuple[str, ...]:
    """Split an option that may be repeated, or hold several values between commas."""
    return tuple(filter(None, ",".join(given or []).split(",")))


def moment(
    flag: str, value: str | None, *, into_day: timedelta = timedelta(), units: str = "dh"
) -> datetime | None:
    """Parse a time, or an age in one of the `units`. `into_day` is added to a bare date.

    By default there are no minutes: whoever writes 6m for the age of posts means months.
    """
    if value is None:
        return None
    ago = re.fullmatch(rf"(\d+)([{units}])", value)
    try:
        if ago:
            return datetime.now(UTC) - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]])
        time = datetime.fromisoformat(value)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{flag} {value} is not a time. Write 2024-03-01, 2024-03-01T14:30, 7d or 12h."
        ) from None
    if len(value) <= len(str(date.max)):
        time += into_day
    return time if time.tzinfo else time.replace(tzinfo=UTC)
