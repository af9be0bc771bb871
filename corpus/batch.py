"""Reading gives batches of posts, with an account of every row that is not a post."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.schema import POST

EXTRA = pa.field("extra", pa.list_(pa.string()))
"""A row's values in the columns that `ReadOptions.extra` names."""
READ = POST.append(pa.field("line", pa.int64())).append(EXTRA)
"""The schema of `Batch.posts`: a post, its line in its file, and its extra values."""


@dataclass(frozen=True)
class Reject:
    """A row that could not be read, with its place and the reason."""

    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


@dataclass
class Batch:
    """Some posts of one file, with the rows among them that were skipped or rejected."""

    file: str
    posts: pa.Table
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: list[Reject] = field(default_factory=list)

    def skip(self, rows: pa.Array, reason: str) -> None:
        """Drop the posts where `rows` is true, and count them."""
        count = pc.sum(rows).as_py()
        if count:
            self.skipped[reason] += count
            self.posts = self.posts.filter(pc.invert(rows.fill_null(False)))


@dataclass
class Tally:
    """A count of the rows read, each of which is a post, or skipped, or rejected."""

    posts: int = 0
    skips: Counter[str] = field(default_factory=Counter)
    rejected: int = 0

    @property
    def skipped(self) -> int:
        """The number of rows skipped, for any reason."""
        return self.skips.total()

    @property
    def read(self) -> int:
        """The number of rows read."""
        return self.posts + self.skipped + self.rejected

    def add(self, batch: Batch) -> None:
        """Count the rows of a batch."""
        self.posts += batch.posts.num_rows
        self.skips += batch.skipped
        self.rejected += len(batch.rejected)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            posts=self.posts + other.posts,
            skips=self.skips + other.skips,
            rejected=self.rejected + other.rejected,
        )
