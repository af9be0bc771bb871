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

from corpus.reading.batch import READ, Batch, Reject
from corpus.reading.limits import POST_CHARACTERS
from corpus.reading.options import DateOrder
from corpus.reading.records import Columns, Reading
from corpus.reading.tidying import rounded, tidy
from corpus.reading.times import to_time
from corpus.reading.values import to_bool, to_int, to_string
from corpus.schema import METADATA, POST, TIME

_CONTENT = ("author", "community", "created_at", "timeline", "position", "title", "text")
_NOT_CLEAN = (pa.ArrowException, UnicodeError, TypeError, OverflowError)


def to_batch(
    columns: Columns, source: str, reading: Reading, order: Callable[[str], DateOrder]
) -> Batch:
    skips = columns.get("skip") or [None] * len(columns["line"])
    convert = _Converter(columns, reading, order)
    arrays = {f.name: convert(f) for f in POST if f.name != "metadata"}
    arrays["metadata"] = pa.StructArray.from_arrays(map(convert, METADATA), fields=list(METADATA))
    arrays["line"] = pa.array(columns["line"], pa.int64())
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
        values = self.columns.get(target.name, [])
        if values.count(None) == len(values):
            return pa.nulls(len(self.columns["line"]), target.type)
        if target.type == pa.string():
            return self._strings(target, values)
        if target.type == TIME:
            return self._times(target, values)
        with suppress(*_NOT_CLEAN):
            if (array := pa.array(values)).type == target.type:
                return array
        return self._one_by_one(target, values, to_int if target.type == pa.int64() else to_bool)

    def _strings(self, target: pa.Field, values: list[Any]) -> pa.Array:
        try:
            array = pa.array(values, pa.string())
        except _NOT_CLEAN:
            array = self._one_by_one(target, values, to_string)
        return tidy(target.name, array, self.reading)

    def _times(self, target: pa.Field, values: list[Any]) -> pa.Array:
        if values.count(False) == len(values):
            return pa.nulls(len(values), TIME)
        if set(map(type, values)) <= {int, float, bool}:
            with suppress(OverflowError):
                seconds = np.array(values, dtype=np.float64)
                if ((seconds == 0) | ((seconds >= 1e8) & (seconds < 1e10))).all():
                    return pa.array((seconds * 1e6).round().astype(np.int64), TIME, seconds == 0)
        return self._one_by_one(target, values, partial(to_time, order=self.order))

    def _one_by_one(
        self, target: pa.Field, values: list[Any], convert: Callable[[Any], Any]
    ) -> pa.Array:
        column = self.reading.mapping.get(target.name, target.name)
        converted = []
        for row, value in enumerate(values):
            try:
                converted.append(convert(value))
            except ValueError as error:
                converted.append(None)
                # A post is worth more than its count of votes.
                if target.name in (*METADATA.names, "position", "link"):
                    self.reading.note(f"{column} was left empty where it {error}")
                else:
                    self.problems.setdefault(row, f"{column} {error}")
        return pa.array(converted, target.type)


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
