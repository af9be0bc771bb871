"""What reading gives: posts, and an account of every row that is not one."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.schema import POST

EXTRA = pa.field("extra", pa.list_(pa.string()))
"""A row's values in the columns that `ReadOptions.extra` names."""
READ = POST.append(pa.field("line", pa.int64())).append(EXTRA)


@dataclass(frozen=True)
class Reject:
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


@dataclass
class Batch:
    file: str
    posts: pa.Table
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: list[Reject] = field(default_factory=list)

    def skip(self, rows: pa.Array, reason: str) -> None:
        """Drop the posts where `rows` is true, and count them."""
        if count := pc.sum(rows).as_py():
            self.skipped[reason] += count
            self.posts = self.posts.filter(pc.invert(rows.fill_null(False)))


@dataclass
class Tally:
    """Every row read is a post, or skipped, or rejected."""

    posts: int = 0
    skips: Counter[str] = field(default_factory=Counter)
    rejected: int = 0

    @property
    def skipped(self) -> int:
        return self.skips.total()

    @property
    def read(self) -> int:
        return self.posts + self.skipped + self.rejected

    def add(self, batch: Batch) -> None:
        self.posts += batch.posts.num_rows
        self.skips += batch.skipped
        self.rejected += len(batch.rejected)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.posts + other.posts, self.skips + other.skips, self.rejected + other.rejected
        )
