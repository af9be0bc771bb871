"""Turn a layout's raw columns into posts. Arrow converts a clean column whole."""

import hashlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote, urljoin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.batch import EXTRA, READ, Batch, Reject
from harken.corpus.reading.columns import extra_field
from harken.corpus.reading.options import POST_CHARACTERS, DateOrder
from harken.corpus.reading.records import Columns, Reading, all_none
from harken.corpus.reading.strings import NOT_CLEAN, is_rounded, tidy, to_strings
from harken.corpus.reading.times import to_time
from harken.corpus.reading.values import convert_all, to_bool, to_int
from harken.corpus.schema import METADATA, POST, TIME

_CONTENT = ("author", "community", "created_at", "timeline", "position", "title", "text")


def to_batch(
    columns: Columns, source: str, reading: Reading, order: Callable[[str], DateOrder]
) -> Batch:
    """Convert raw columns to posts, and account for the rows that are skipped or rejected.

    `source` is given to the posts whose source neither a column nor the options name.
    """
    converter = _Converter(columns, reading, order)
    arrays = {field.name: converter.convert(field) for field in POST if field.name != "metadata"}
    metadata = [converter.convert(field) for field in METADATA]
    arrays["metadata"] = pa.StructArray.from_arrays(metadata, fields=list(METADATA))
    arrays["line"] = pa.array(columns["line"], pa.int64())
    arrays["extra"] = extra_values(columns, reading)
    arrays["source"] = arrays["source"].fill_null(reading.options.source or source)
    arrays["kind"] = arrays["kind"].fill_null("post")
    converter.reject(
        is_rounded(arrays["id"]),
        "a spreadsheet has rounded the id, as in 1.2316E+18; export it again, with ids as text",
    )
    converter.reject(
        _is_too_long(arrays["title"], arrays["text"]),
        f"the post is longer than {POST_CHARACTERS:,} characters",
    )
    if arrays["id"].null_count:
        arrays["id"] = _ids_from_content(arrays)
    if reading.options.site:
        arrays["link"] = _links(arrays, reading.options.site)

    skips = columns.get("skip") or [None] * len(columns["line"])
    batch = Batch(
        file=reading.file.name,
        posts=pa.table(arrays, schema=READ),
        skipped=Counter(filter(None, skips)),
        rejected=[
            Reject(reading.file.name, columns["line"][row], reason)
            for row, reason in sorted(converter.problems.items())
            if not skips[row]
        ],
    )
    if batch.skipped or batch.rejected:
        keep = [not skip and row not in converter.problems for row, skip in enumerate(skips)]
        batch.posts = batch.posts.filter(keep)
    batch.skip(pc.and_(batch.posts["title"].is_null(), batch.posts["text"].is_null()), "no text")
    return batch


def extra_values(columns: Columns, reading: Reading) -> pa.Array:
    """Gather each row's values in the columns that `ReadOptions.extra` names, as a list."""
    count = len(columns["line"])
    if not reading.options.extra:
        return pa.nulls(count, EXTRA.type)
    extras = []
    for place in range(len(reading.options.extra)):
        values = columns.get(extra_field(place)) or [None] * count
        strings = to_strings(values, refuse=lambda *_: None)
        # They are tidied as authors are: 3 and 3.0 are one value, and NA is none.
        extras.append(tidy("author", strings, reading).to_pylist())
    return pa.array(zip(*extras, strict=True), EXTRA.type)


class _Converter:
    """Converts one column at a time, and keeps in `problems` why each bad row is rejected."""

    def __init__(
        self, columns: Columns, reading: Reading, order: Callable[[str], DateOrder]
    ) -> None:
        self._columns = columns
        self._reading = reading
        self._convert_value: dict[pa.DataType, Callable[[Any], Any]] = {
            TIME: partial(to_time, order=order),
            pa.int64(): to_int,
            pa.bool_(): to_bool,
        }
        reasons = columns.get("reject", ())
        self.problems: dict[int, str] = {row: why for row, why in enumerate(reasons) if why}

    def convert(self, field: pa.Field) -> pa.Array:
        """Convert a field's raw values to its type, one by one only if they are not clean."""
        values = self._columns.get(field.name, [])
        refuse = partial(self._refuse, field.name)
        if isinstance(values, pa.Array):
            return tidy(field.name, values, self._reading)
        if all_none(values):
            return pa.nulls(len(self._columns["line"]), field.type)
        if field.type == pa.string():
            return tidy(field.name, to_strings(values, refuse), self._reading)
        with suppress(*NOT_CLEAN):
            array = _from_seconds(values) if field.type == TIME else pa.array(values)
            if array.type == field.type:
                return array
        return pa.array(convert_all(self._convert_value[field.type], values, refuse), field.type)

    def reject(self, rows: pa.Array, reason: str) -> None:
        """Reject the rows where `rows` is true. A row keeps the first reason that it is given."""
        for row in pc.indices_nonzero(rows).to_pylist():
            self.problems.setdefault(row, reason)

    def _refuse(self, field: str, row: int, reason: str) -> None:
        column = self._reading.mapping.get(field, field)
        # A post is worth more than one of its details.
        if field in (*METADATA.names, "position", "link", "edited_at"):
            self._reading.note(f"{column} was left empty where it {reason}")
        else:
            self.problems.setdefault(row, f"{column} {reason}")


def _from_seconds(values: list[Any]) -> pa.Array:
    """Convert a column of nothing but seconds since 1970, and false where there is no time."""
    if set(map(type, values)) <= {int, float, bool}:
        seconds = np.fromiter(values, np.float64, len(values))
        if ((seconds == 0) | ((seconds >= 1e8) & (seconds < 1e10))).all():
            microseconds = (seconds * 1e6).round().astype(np.int64)
            return pa.array(microseconds, TIME, mask=seconds == 0)
    raise TypeError("not all seconds")


def _is_too_long(titles: pa.Array, texts: pa.Array) -> pa.Array:
    # A character is at least a byte, and bytes are free to count.
    most_bytes = sum(pc.max(pc.binary_length(part)).as_py() or 0 for part in (titles, texts))
    if most_bytes <= POST_CHARACTERS:
        return pa.repeat(False, len(texts))
    lengths = pc.add(pc.utf8_length(titles).fill_null(0), pc.utf8_length(texts).fill_null(0))
    return pc.greater(lengths, POST_CHARACTERS)


def _ids_from_content(arrays: dict[str, pa.Array]) -> pa.Array:
    """Derive the missing ids from the posts' content.

    Stores hold these ids, so how they are derived must never change.
    """
    parts = [
        (arrays[name].cast(pa.int64()) if name == "created_at" else arrays[name]).cast(pa.string())
        for name in _CONTENT
    ]
    contents = pc.binary_join_element_wise(*parts, "\0", null_handling="replace").cast(pa.binary())
    derived = [hashlib.sha256(content).hexdigest()[:24] for content in contents.to_pylist()]
    return pc.coalesce(arrays["id"], pa.array(derived, pa.string()))


def _links(arrays: dict[str, pa.Array], site: str) -> pa.Array:
    """Complete relative links, and fill in missing ones if the site holds {id} or {thread}."""
    is_pattern = "{id}" in site or "{thread}" in site
    columns = [arrays[name].to_pylist() for name in ("link", "id", "thread")]
    links = []
    for link, post_id, thread in zip(*columns, strict=True):
        if link is None and is_pattern:
            link = site.replace("{id}", quote(post_id))
            link = link.replace("{thread}", quote(thread or post_id))
        elif link and link.startswith("/") and not link.startswith("//"):
            link = urljoin(site, link)
        links.append(link)
    return pa.array(links, pa.string())
