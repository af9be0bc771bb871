"""Read every input as batches of posts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from harken.corpus.batch import EXTRA, READ, Batch, Reject
from harken.corpus.errors import NoPostsError
from harken.corpus.reading.containers import detect
from harken.corpus.reading.conversion import to_batch
from harken.corpus.reading.date_order import DateOrderOf
from harken.corpus.reading.filters import in_communities, narrow
from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.layouts import clpsych, discourse, reddit, table, twitter
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.records import Chunk, Columns, Layout, Reading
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
        """All but the files that are `known` by name."""
        for file in (file for file in inputs if file.name not in known):
            yield from self.read_one(Reading(file, self.options))
        self.refuse_if_all_ignored(inputs)

    def refuse_if_all_ignored(self, inputs: Sequence[InputFile]) -> None:
        if len(self.ignored) == len(inputs):
            raise NoPostsError(
                f"None of the files holds posts. To see why, run: harken inspect {inputs[0].name}"
            )

    def read_one(self, reading: Reading) -> Iterator[Batch]:
        store = reading.file.store
        for batch in self._stored(store, reading) if store else self._parsed(reading):
            yield narrow(batch, self.options)

    def _stored(self, store: Store, reading: Reading) -> Iterator[Batch]:
        reading.container, done, rows = "store", 0, store.rows
        for posts in store.current(POST.names):
            lines = pa.array(range(done + 1, done + posts.num_rows + 1), pa.int64())
            done += posts.num_rows
            reading.share_read = done / rows
            columns = dict(zip(POST.names, posts.columns, strict=True)) | {"line": lines}
            columns["extra"] = pa.nulls(posts.num_rows, EXTRA.type)
            if self.options.source:
                columns["source"] = pa.repeat(self.options.source, posts.num_rows)
            yield Batch(store.name, pa.table(columns, schema=READ))

    def _parsed(self, reading: Reading) -> Iterator[Batch]:
        file, started = reading.file, False
        order = DateOrderOf(
            reading, lambda: (columns for _, columns, _ in _columns(Reading(file, self.options)))
        )
        try:
            for layout, columns, chunk in _columns(reading):
                columns, elsewhere = in_communities(columns, self.options)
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

    def remarks(self) -> list[str]:
        shown = ", ".join(self.ignored[:5]) + (", ..." if len(self.ignored) > 5 else "")
        ignored = [f"Files that hold no posts, left out ({len(self.ignored):,}): {shown}"]
        return [*self.notes, *(ignored if self.ignored else [])]


def _columns(reading: Reading) -> Iterator[tuple[Layout, Columns, Chunk]]:
    layout = None
    for chunk in detect.chunks(reading):
        if not chunk.lines:
            yield layout or table.LAYOUT, {"line": []}, chunk
            continue
        if layout is None:
            first = chunk.records[:_RECORDS_TO_TELL_BY]
            layout = next(
                each
                for each in _LAYOUTS
                if each.container in (None, reading.container) and any(map(each.matches, first))
            )
            reading.layout = layout.name
        yield layout, layout.columns(chunk, reading), chunk
