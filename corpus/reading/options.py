"""The options and the limits under which input is read."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from harken.corpus.errors import UsageError
from harken.corpus.schema import METADATA, POST

FIELDS = (*(name for name in POST.names if name != "metadata"), *METADATA.names)
"""The fields of a post that a column can be read as."""
DateOrder = Literal["dmy", "mdy"]

# Input past these sizes is refused. Each is well above what platforms allow.
POST_CHARACTERS = 200_000
RECORD_CHARACTERS = 64_000_000
"""One line, one table row, or one JSON value that is not a list."""
WORKBOOK_BYTES = 200_000_000
SHEET_TEXT_BYTES = 1_000_000_000
"""A sheet is loaded whole, with a copy of a shared string in each cell that uses it."""
HTML_TAGS = 20_000


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about how to read their input, and which posts to keep."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """A field's column, where its name is not a usual one. An empty name means no column."""
    source: str | None = None
    site: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    private: bool = False
    communities: tuple[str, ...] = ()
    since: datetime | None = None
    before: datetime | None = None
    sample: float = 1.0
    extra: tuple[str, ...] = ()
    """Columns that are no field of a post, such as a fold's number, to read as `extra`."""

    def __post_init__(self) -> None:
        unknown = [name for name in self.columns if name not in FIELDS]
        if unknown:
            raise UsageError(f"--column names no field {unknown[0]}. Fields: {', '.join(FIELDS)}.")
        if not 0 < self.sample <= 1:
            raise UsageError("--sample is the share of posts to keep, such as 0.01 for 1 in 100.")
        if self.since and self.before and self.since >= self.before:
            raise UsageError("--since is later than --until, so no post could be read.")
        if self.site and not self.site.startswith(("https://", "http://")):
            raise UsageError("--site is the forum's address, such as https://forum.example.org.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"--encoding {self.encoding} is unknown. Try cp1252.") from None
