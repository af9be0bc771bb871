"""Turn a layout's raw columns into posts. Arrow converts a clean column whole."""

import hashlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote, urljoin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.batch import EXTRA, READ, Batch, Reject
from harken.corpus.reading.columns import extra_field
from harken.corpus.reading.limits import POST_CHARACTERS
from harken.corpus.reading.options import DateOrder
from harken.corpus.reading.records import Columns, Reading, all_none
from harken.corpus.reading.strings import NOT_CLEAN, to_strings
from harken.corpus.reading.tidying import rounded, tidy
from harken.corpus.reading.times import to_time
from harken.corpus.reading.values import each, to_bool, to_int
from harken.corpus.schema import METADATA, POST, TIME

_CONTENT = ("author", "community", "created_at", "timeline", "position", "title", "text")


def to_batch(
    columns: Columns, source: str, reading: Reading, order: Callable[[str], DateOrder]
) -> Batch:
    skips = columns.get("skip") or [None] * len(columns["line"])
    convert = _Converter(columns, reading, order)
    arrays = {f.name: convert(f) for f in POST if f.name != "metadata"}
    arrays["metadata"] = pa.StructArray.from_arrays(map(convert, METADATA), fields=list(METADATA))
    arrays["line"] = pa.array(columns["line"], pa.int64())
    arrays["extra"] = extra_values(columns, reading)
    arrays["source"] = arrays["source"].fill_null(reading.options.source or source)
    arrays["kind"] = arrays["kind"].fill_null("post")
    _check(arrays, convert.problems)
    if arrays["id"].null_count:
        arrays["id"] = _ids_from_content(arrays)
    if reading.options.site:
        arrays["link"] = _links(arrays, reading.options.site)
    name, lines = reading.file.name, columns["line"]
    problems = {row: why for row, why in sorted(convert.problems.items()) if not skips[row]}
    batch = Batch(
        name,
        pa.table(arrays, schema=READ),
        Counter(filter(None, skips)),
        [Reject(name, lines[row], why) for row, why in problems.items()],
    )
    if batch.skipped or batch.rejected:
        keep = [not skip and row not in problems for row, skip in enumerate(skips)]
        batch.posts = batch.posts.filter(keep)
    batch.skip(pc.and_(batch.posts["title"].is_null(), batch.posts["text"].is_null()), "no text")
    return batch


def extra_values(columns: Columns, reading: Reading) -> pa.Array:
    rows = len(columns["line"])
    fields = list(map(extra_field, range(len(reading.options.extra))))
    if not fields:
        return pa.nulls(rows, EXTRA.type)
    raw = [columns.get(field) or [None] * rows for field in fields]
    # As references to an author are: 3 and 3.0 are one value, and NA is none.
    values = [
        tidy("author", to_strings(each, lambda *_: None), reading).to_pylist() for each in raw
    ]
    return pa.array(zip(*values, strict=True), EXTRA.type)


@dataclass
class _Converter:
    columns: Columns
    reading: Reading
    order: Callable[[str], DateOrder]
    problems: dict[int, str] = field(init=False)
    """Why each row that cannot be read is rejected."""

    def __post_init__(self) -> None:
        self.problems = {row: why for row, why in enumerate(self.columns.get("reject", ())) if why}

    def __call__(self, target: pa.Field) -> pa.Array:
        values, refuse = self.columns.get(target.name, []), partial(self._refuse, target.name)
        if isinstance(values, pa.Array):
            return tidy(target.name, values, self.reading)
        if all_none(values):
            return pa.nulls(len(self.columns["line"]), target.type)
        if target.type == pa.string():
            return tidy(target.name, to_strings(values, refuse), self.reading)
        with suppress(*NOT_CLEAN):
            if target.type == TIME:
                return _from_seconds(values)
            if (array := pa.array(values)).type == target.type:
                return array
        convert: dict[pa.DataType, Callable[[Any], Any]] = {
            TIME: partial(to_time, order=self.order),
            pa.int64(): to_int,
            pa.bool_(): to_bool,
        }
        return pa.array(each(convert[target.type], values, refuse), target.type)

    def _refuse(self, name: str, row: int, reason: str) -> None:
        column = self.reading.mapping.get(name, name)
        # A post is worth more than one of its details.
        if name in (*METADATA.names, "position", "link", "edited_at"):
            self.reading.note(f"{column} was left empty where it {reason}")
        else:
            self.problems.setdefault(row, f"{column} {reason}")


def _from_seconds(values: list[Any]) -> pa.Array:
    """For a column of nothing but seconds since 1970, and false where there is no time."""
    if set(map(type, values)) <= {int, float, bool}:
        seconds = np.fromiter(values, np.float64, len(values))
        if ((seconds == 0) | ((seconds >= 1e8) & (seconds < 1e10))).all():
            return pa.array((seconds * 1e6).round().astype(np.int64), TIME, seconds == 0)
    raise TypeError("not all seconds")


def _check(arrays: dict[str, pa.Array], problems: dict[int, str]) -> None:
    def reject(rows: pa.Array, reason: str) -> None:
        for row in pc.indices_nonzero(rows).to_pylist():
            problems.setdefault(row, reason)

    reject(
        rounded(arrays["id"]),
        "a spreadsheet has rounded the id, as in 1.2316E+18; export it again, with ids as text",
    )
    title, text = arrays["title"], arrays["text"]
    # A character is at least a byte, and bytes are free to count.
    if sum(pc.max(pc.binary_length(a)).as_py() or 0 for a in (title, text)) > POST_CHARACTERS:
        length = pc.add(*(pc.utf8_length(array).fill_null(0) for array in (title, text)))
        reject(
            pc.greater(length, POST_CHARACTERS),
            f"the post is longer than {POST_CHARACTERS:,} characters",
        )


def _ids_from_content(arrays: dict[str, pa.Array]) -> pa.Array:
    """Stores hold these ids, so how they are derived must never change."""
    parts = [
        (arrays[name].cast(pa.int64()) if name == "created_at" else arrays[name]).cast(pa.string())
        for name in _CONTENT
    ]
    contents = pc.binary_join_element_wise(*parts, "\0", null_handling="replace").cast(pa.binary())
    derived = [hashlib.sha256(content).hexdigest()[:24] for content in contents.to_pylist()]
    return pc.coalesce(arrays["id"], pa.array(derived, pa.string()))


def _links(arrays: dict[str, pa.Array], site: str) -> pa.Array:
    """A site that holds {id} is a pattern for missing links. Any site completes relative ones."""
    links = []
    for link, own, thread in zip(
        *(arrays[n].to_pylist() for n in ("link", "id", "thread")), strict=True
    ):
        if link is None and ("{id}" in site or "{thread}" in site):
            link = site.replace("{id}", quote(own)).replace("{thread}", quote(thread or own))
        elif link and link.startswith("/") and not link.startswith("//"):
            link = urljoin(site, link)
        links.append(link)
    return pa.array(links, pa.string())
