"""Read every input as batches of posts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from harken.corpus.batch import EXTRA, READ, Batch, Reject
from harken.corpus.errors import NoPostsError
from harken.corpus.reading.containers import detect
from harken.corpus.reading.conversion import to_batch
from harken.corpus.reading.filters import (
    filter_by_sample,
    filter_by_time,
    filter_raw_by_community,
    filter_stored_by_community,
)
from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.layouts import clpsych, discourse, reddit, table, twitter
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.records import Chunk, Columns, Layout, Reading
from harken.corpus.reading.times import DateOrderFinder
from harken.corpus.schema import POST
from harken.corpus.store.store import Store

_LAYOUTS = (*clpsych.LAYOUTS, discourse.LAYOUT, twitter.LAYOUT, reddit.LAYOUT, table.LAYOUT)
# A stream of tweets can begin with notices.
_RECORDS_TO_TELL_BY = 20


@dataclass
class Reader:
    """Reads inputs under one set of options, and keeps what a user should hear about them."""

    options: ReadOptions = field(default_factory=ReadOptions)
    notes: dict[str, None] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    """Files in a folder that hold no posts."""
    with_companions: set[str] = field(default_factory=set)
    """Files whose posts also depend on a file beside them."""

    def read(self, inputs: Sequence[InputFile], known: Collection[str] = ()) -> Iterator[Batch]:
        """Yield the posts of every input whose name is not in `known`."""
        for file in inputs:
            if file.name not in known:
                yield from self.read_one(Reading(file, self.options))
        self.refuse_if_all_ignored(inputs)

    def refuse_if_all_ignored(self, inputs: Sequence[InputFile]) -> None:
        """Raise an error if none of the inputs turned out to hold posts."""
        if len(self.ignored) == len(inputs):
            raise NoPostsError(
                f"None of the files holds posts. To see why, run: harken inspect {inputs[0].name}"
            )

    def read_one(self, reading: Reading) -> Iterator[Batch]:
        """Yield the posts of one file or store, and keep in `reading` what is learned about it."""
        store = reading.file.store
        batches = self._read_store(store, reading) if store else self._read_file(reading)
        for batch in batches:
            filter_by_time(batch, self.options)
            filter_by_sample(batch, self.options)
            yield batch

    def remarks(self) -> list[str]:
        """List what the user should hear about the inputs that were read."""
        remarks = list(self.notes)
        if self.ignored:
            names = ", ".join(self.ignored[:5]) + (", ..." if len(self.ignored) > 5 else "")
            remarks.append(f"Files that hold no posts, left out ({len(self.ignored):,}): {names}")
        return remarks

    def _read_store(self, store: Store, reading: Reading) -> Iterator[Batch]:
        reading.container = "store"
        total = store.rows
        done = 0
        for posts in store.current(POST.names):
            lines = pa.array(range(done + 1, done + posts.num_rows + 1), pa.int64())
            done += posts.num_rows
            reading.share_read = done / total
            columns = dict(zip(POST.names, posts.columns, strict=True)) | {"line": lines}
            columns["extra"] = pa.nulls(posts.num_rows, EXTRA.type)
            if self.options.source:
                columns["source"] = pa.repeat(self.options.source, posts.num_rows)
            batch = Batch(store.name, pa.table(columns, schema=READ))
            filter_stored_by_community(batch, self.options)
            yield batch

    def _read_file(self, reading: Reading) -> Iterator[Batch]:
        file = reading.file

        def read_again() -> Iterator[Columns]:
            return (columns for _, columns, _ in _columns(Reading(file, self.options)))

        order = DateOrderFinder(reading, read_again)
        started = False
        try:
            for layout, columns, chunk in _columns(reading):
                columns, elsewhere = filter_raw_by_community(columns, self.options)
                batch = to_batch(columns, layout.source, reading, order)
                batch.skipped += elsewhere
                batch.rejected += [Reject(file.name, *broken) for broken in chunk.broken]
                self.notes |= reading.notes
                started = True
                if file.companions:
                    self.with_companions.add(file.name)
                yield batch
        except NoPostsError:
            if started or not file.optional:
                raise
            self.ignored.append(file.name)
        else:
            self.notes |= reading.notes


def _columns(reading: Reading) -> Iterator[tuple[Layout, Columns, Chunk]]:
    """Yield each chunk of the file, with its layout and the columns that the layout makes of it."""
    layout = None
    for chunk in detect.chunks(reading):
        if not chunk.lines:
            yield layout or table.LAYOUT, {"line": []}, chunk
            continue
        if layout is None:
            layout = _detect_layout(chunk, reading.container)
            reading.layout = layout.name
        yield layout, layout.columns(chunk, reading), chunk


def _detect_layout(chunk: Chunk, container: str) -> Layout:
    records = chunk.records[:_RECORDS_TO_TELL_BY]
    return next(
        layout
        for layout in _LAYOUTS
        if layout.container in (None, container) and any(map(layout.matches, records))
    )
