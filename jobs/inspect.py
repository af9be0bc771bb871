"""`harken inspect`: show what reading the inputs would give, without Ray or a model."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from joblib import cpu_count

from harken.corpus.batch import Batch, Reject, Tally
from harken.corpus.reading.inputs import Inputs, expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.reader import Reader
from harken.corpus.reading.records import Reading
from harken.jobs.output.terminal import LISTED_REJECTS, account_lines, progress, span

SAMPLE_SECONDS = 4.0
_LISTED = 20
# Of the default affect model, from the runs in docs/benchmarks.md.
_CHARACTERS_PER_CORE_SECOND = 13_600
_BYTES_PER_POST = 800
_BYTES_PER_CHARACTER = 2.4


@dataclass
class Format:
    """Files that are read alike."""

    container: str
    layout: str
    encoding: str | None
    columns: dict[str, str]
    files: int = field(default=0, compare=False)
    example: str = field(default="", compare=False)

    def __str__(self) -> str:
        others = f" and {self.files - 1:,} more" if self.files > 1 else ""
        how = ", ".join(filter(None, [self.layout, self.container, self.encoding]))
        columns = ", ".join(f"{name}={column}" for name, column in self.columns.items())
        return f"{self.example}{others}: {how}" + (f"\n  Columns: {columns}" if columns else "")


@dataclass(frozen=True)
class Estimate:
    """The cost of scoring the whole input with the default affect model on this machine's cores."""

    posts: int
    seconds: int
    bytes: int


@dataclass(frozen=True)
class InspectResult:
    """What the inputs hold, as far as they were read."""

    formats: list[Format]
    read: int
    posts: int
    skipped: int
    rejected: int
    sampled: bool
    first: datetime | None
    last: datetime | None
    labels: dict[str, int]
    author_labels: dict[str, int]
    communities: dict[str, int]
    estimate: Estimate
    skips: dict[str, int]
    rejects: list[Reject]
    notes: list[str]

    def __str__(self) -> str:
        seconds = self.estimate.seconds
        duration = f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{seconds // 60 + 1} min"
        lines = [
            *map(str, self.formats),
            f"Read {self.read:,} rows: {self.posts:,} posts, {self.skipped:,} skipped, "
            f"{self.rejected:,} rejected.",
        ]
        if self.sampled:
            lines.append("That is a sample from the start of the input. --all reads it whole.")
        lines.append(f"Written: {span(self.first, self.last)}")
        for title, counts in (
            ("Communities", self.communities),
            ("Labels", self.labels),
            ("Labels of authors, by post", self.author_labels),
        ):
            if counts:
                lines.append(f"{title}: {', '.join(f'{k} {n:,}' for k, n in counts.items())}")
        lines += account_lines(self.skips, self.rejects, self.rejected, self.notes)
        about = "about " if self.sampled else ""
        lines.append(
            f"Scoring {about}{self.estimate.posts:,} posts would take roughly "
            f"{duration} on this machine's CPUs, and {self.estimate.bytes / 1e6 + 1:,.0f} MB."
        )
        return "\n".join(lines)


@dataclass
class _Survey:
    tally: Tally = field(default_factory=Tally)
    rejects: list[Reject] = field(default_factory=list)
    times: list[datetime] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    characters: int = 0

    def add(self, batch: Batch) -> None:
        self.tally.add(batch)
        self.rejects += batch.rejected[: LISTED_REJECTS - len(self.rejects)]
        posts = batch.posts.flatten()
        times = [*self.times, *filter(None, pc.min_max(posts["created_at"]).as_py().values())]
        self.times = [min(times), max(times)] if times else []
        for name in ("label", "metadata.author_label", "community"):
            counts = pa.Table.from_struct_array(posts[name].drop_null().value_counts()).to_pydict()
            self.counts.setdefault(name, Counter()).update(dict(zip(*counts.values(), strict=True)))
        for name in ("title", "text"):
            self.characters += pc.sum(pc.binary_length(posts[name])).as_py() or 0

    def commonest(self, name: str) -> dict[str, int]:
        """Give the commonest values, cut short: a column taken for labels may hold posts."""
        counts = self.counts.get(name, Counter())
        return {value[:40]: count for value, count in counts.most_common(_LISTED)}


def inspect(
    inputs: Inputs, reading: ReadOptions | None = None, *, seconds: float = SAMPLE_SECONDS
) -> InspectResult:
    """Read for `seconds`, and then for as long again only the start of each remaining file."""
    files = expand(inputs)
    reader = Reader(reading or ReadOptions())
    survey = _Survey()
    formats: list[Format] = []
    deadline = time.monotonic() + seconds
    sampled = False
    # These are estimates for the files that were opened, had they been read whole.
    posts = 0.0
    characters = 0.0
    bytes_opened = 0
    with progress("Reading", "rows") as show:
        for file in files:
            if bytes_opened and time.monotonic() > deadline + seconds:
                sampled = True
                break
            posts_before = survey.tally.posts
            characters_before = survey.characters
            state = Reading(file, reader.options)
            share = 1.0
            for number, batch in enumerate(reader.read_one(state)):
                survey.add(batch)
                show(survey.tally.read)
                if number and 0 < state.share_read < 1 and time.monotonic() > deadline:
                    share = state.share_read
                    sampled = True
                    break
            posts += (survey.tally.posts - posts_before) / share
            characters += (survey.characters - characters_before) / share
            bytes_opened += file.size
            if file.name not in reader.ignored[-1:]:
                _list_format(state, formats)
    reader.refuse_if_all_ignored(files)

    scale = sum(file.size for file in files) / bytes_opened if bytes_opened else 1
    tally = survey.tally
    return InspectResult(
        formats=formats,
        read=tally.read,
        posts=tally.posts,
        skipped=tally.skipped,
        rejected=tally.rejected,
        sampled=sampled,
        first=min(survey.times, default=None),
        last=max(survey.times, default=None),
        labels=survey.commonest("label"),
        author_labels=survey.commonest("metadata.author_label"),
        communities=survey.commonest("community"),
        estimate=_estimate(posts * scale, characters * scale),
        skips=dict(tally.skips),
        rejects=survey.rejects,
        notes=reader.remarks(),
    )


def _list_format(reading: Reading, formats: list[Format]) -> None:
    found_format = Format(reading.container, reading.layout, reading.encoding, reading.mapping)
    if found_format not in formats:
        found_format.example = reading.file.name
        formats.append(found_format)
    formats[formats.index(found_format)].files += 1


def _estimate(posts: float, characters: float) -> Estimate:
    seconds = characters / _CHARACTERS_PER_CORE_SECOND / cpu_count()
    size = posts * _BYTES_PER_POST + characters * _BYTES_PER_CHARACTER
    return Estimate(round(posts), round(seconds), round(size))
