"""Read files of labels, which are tables keyed by a post's id or else by its author."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.batch import EXTRA, Reject
from harken.corpus.errors import UsageError
from harken.corpus.reading.columns import (
    USUAL,
    columns_named,
    extra_columns,
    match_columns,
    no_anchor_column,
    only_column,
    plain,
)
from harken.corpus.reading.containers import detect
from harken.corpus.reading.conversion import extra_values
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import DateOrder, ReadOptions
from harken.corpus.reading.records import Chunk, Reading
from harken.corpus.reading.strings import is_rounded, tidy, to_strings
from harken.corpus.reading.times import to_time
from harken.corpus.schema import TIME

TEXT_MARK = "'t' || left(digest, 12)"
"""SQL for a mark that ties a label to one wording of a post.

The letter keeps a spreadsheet from taking it for a number.
"""
_FIELDS = ("source", "kind", "id", "author", "label", "handled", "text_mark")
_TIMES = ("label_decided_at", "handled_decided_at")
LABELS = pa.schema(
    [
        *((name, pa.string()) for name in _FIELDS),
        *((name, TIME) for name in _TIMES),
        # The page of Harken 0.1.0 wrote no time beside a decision.
        ("is_untimed_download", pa.bool_()),
        # From such a file's name. Its decisions were made at unknown times before this one.
        ("downloaded_at", TIME),
        EXTRA,
    ]
)
_DOWNLOAD_NAME = re.compile(r"labels-(\d{4}-\d\d-\d\dT\d{6})[^/]*$")


def read_labels(locations: Sequence[str], options: ReadOptions, key: str = "id") -> pa.Table:
    """Read the rows that hold a decision, in order. A file with both keys is taken by `key`.

    An empty label beside a `label_decided_at` is a decision too: it undoes an earlier label.
    """
    # The label's column must be there. Other columns that the user named are those of the posts.
    columns = {field: name for field, name in options.columns.items() if field == "label"}
    label_options = replace(options, columns=columns)
    tables = [LABELS.empty_table()]
    for file in expand(locations):
        reading = Reading(file, label_options, anchor="label")
        for chunk in detect.chunks(reading):
            if chunk.broken:
                line, reason = chunk.broken[0]
                raise _refusal(reading, line, reason)
            if chunk.records:
                tables.append(_decisions(chunk, reading, options, key))
    return pa.concat_tables(tables)


def _mapping(names: list[str], reading: Reading, options: ReadOptions, key: str) -> dict[str, str]:
    """Map each field of a label to its column, with one of `id` and `author` as the key."""
    usual = {field: USUAL.get(field, [plain(field)]) for field in (*_FIELDS, *_TIMES)}
    for field in ("id", "author"):
        given = options.columns.get(field)
        if given and columns_named(given, names):
            usual[field] = [plain(given)]
    mapping = match_columns(names, reading, usual)
    if "label" not in mapping:
        raise no_anchor_column(names, reading)
    keys = mapping.keys() & {"id", "author"}
    if not keys:
        raise UsageError(
            f"{reading.file.name} does not say what its labels are for. "
            "Give it a column named id, or one named author."
        )
    if len(keys) > 1:
        for unused in keys - {key}:
            del mapping[unused]
    # Beside `post_id`, an `id` is often the number of the label's own row.
    if plain(mapping.get("id", "")) == "id" and set(USUAL["text"]).isdisjoint(map(plain, names)):
        only_column([name for name in names if plain(name) in usual["id"]], "id", reading)
    return mapping


def _decisions(chunk: Chunk, reading: Reading, options: ReadOptions, key: str) -> pa.Table:
    """Convert a chunk to the schema `LABELS`, and keep the rows that hold a decision."""
    # JSON leaves out empty fields, so a column may be absent from a whole chunk.
    names = sorted(chunk.names() | set(reading.mapping.values()))
    reading.mapping = _mapping(names, reading, options, key)
    columns = chunk.pick(reading.mapping | extra_columns(names, reading))

    def strings(field: str) -> pa.Array:
        def refuse(row: int, reason: str) -> None:
            raise _refusal(reading, chunk.lines[row], f"{field} {reason}")

        values = to_strings(columns.get(field, [None] * len(chunk.lines)), refuse)
        # Harken's own CSV files put an apostrophe before what a spreadsheet would run.
        values = pc.replace_substring_regex(values, r"^'([-=+@＝＋－＠])", r"\1")
        return tidy(field, values, reading)

    values = {field: strings(field) for field in _FIELDS}
    for field in _TIMES:
        values[field] = _times(field, columns.get(field), chunk.lines, reading)
    values |= _download_columns(reading, len(chunk.lines))
    values[EXTRA.name] = extra_values(columns, reading)
    rows = pa.table(values, schema=LABELS)
    has_value = pc.coalesce(rows["label"], rows["handled"]).is_valid()
    is_decision = pc.or_(has_value, rows["label_decided_at"].is_valid())

    def refuse_any(is_bad: pa.Array, reason: str) -> None:
        row = pc.index(pc.and_(is_bad, is_decision), True).as_py()
        if row >= 0:
            raise _refusal(reading, chunk.lines[row], reason)

    refuse_any(is_rounded(values["id"]), "a spreadsheet has rounded the id; keep ids as text")
    has_no_key = pc.coalesce(rows["id"], rows["author"]).is_null()
    refuse_any(has_no_key, "the label has no id or author beside it")
    return rows.filter(is_decision)


def _times(field: str, values: list[object] | None, lines: list[int], reading: Reading) -> pa.Array:
    """Read a column of times. One that cannot be read is refused, lest an older decision win."""
    if values is None:
        return pa.nulls(len(lines), TIME)

    def date_order(_: str) -> DateOrder:
        raise ValueError("the day and the month could be taken for each other")

    times = []
    for line, value in zip(lines, values, strict=True):
        try:
            times.append(to_time(value, date_order))
        except ValueError as error:
            raise _refusal(reading, line, f"{field} {error}") from None
    return pa.array(times, TIME)


def _download_columns(reading: Reading, count: int) -> dict[str, pa.Array]:
    """Say whether these rows are a download with no times, and when it was made."""
    fields = reading.mapping.keys()
    is_untimed = {"text_mark", "handled"} <= fields and fields.isdisjoint(_TIMES)
    downloaded_at = _download_time(reading.file.name) if is_untimed else None
    return {
        "is_untimed_download": pa.repeat(is_untimed, count),
        "downloaded_at": pa.repeat(pa.scalar(downloaded_at, TIME), count),
    }


def _download_time(name: str) -> datetime | None:
    match = _DOWNLOAD_NAME.search(name)
    try:
        return datetime.fromisoformat(match[1]).replace(tzinfo=UTC) if match else None
    except ValueError:
        return None


def _refusal(reading: Reading, line: int, reason: str) -> UsageError:
    return UsageError(f"{Reject(reading.file.name, line, reason)}.")


def joined_by_id(posts: str, labels: str) -> str:
    """Write the SQL after FROM that joins a table of posts to a table of labels.

    A label fits any source, kind or wording that it does not name.
    """
    return f"""
        {posts} JOIN {labels} ON {posts}.id = {labels}.id
        WHERE {posts}.source = coalesce({labels}.source, {posts}.source)
            AND {posts}.kind = coalesce({labels}.kind, {posts}.kind)
            AND coalesce({labels}.text_mark, {TEXT_MARK}) = {TEXT_MARK}
    """
