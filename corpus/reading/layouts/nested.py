"""Build layouts whose records are nested, and so are read one at a time."""

from collections.abc import Callable, Iterator

from harken.corpus.errors import UsageError
from harken.corpus.reading.records import Chunk, Columns, Reading, Record

_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
_REJECT = {"reject": "a field is missing, or is not laid out as the platform writes it"}


def guarded(row_of: Callable[..., Record], *arguments: object) -> Record:
    """Call `row_of` for a post's fields, and reject the post if it is misshapen.

    The rest of its page is still read.
    """
    try:
        return row_of(*arguments)
    except _MISSHAPEN:
        return _REJECT


def by_record(
    rows_of: Callable[[Record, Reading], Iterator[Record]], label: str = "label"
) -> Callable[[Chunk, Reading], Columns]:
    """Make a layout's `columns` from a function that gives the fields of one record's posts.

    Users add keys of their own to a platform's records. The key "label" is read as the field that
    `label` names.
    """

    def columns(chunk: Chunk, reading: Reading) -> Columns:
        _refuse_absent_keys(chunk, reading)
        reading.mapping = dict(reading.options.columns)
        keys = {label: "label"} | reading.mapping
        rows: list[Record] = []
        for line, record in zip(chunk.lines, chunk.records, strict=True):
            try:
                posts = list(rows_of(record, reading))
            except _MISSHAPEN:
                posts = [_REJECT]
            # An empty key empties its field.
            added = {
                field: record.get(key) for field, key in keys.items() if key in record or not key
            }
            rows += [post | added | {"line": line} for post in posts]
        return {field: [row.get(field) for row in rows] for field in {"line"}.union(*rows)}

    return columns


def _refuse_absent_keys(chunk: Chunk, reading: Reading) -> None:
    """Refuse a key that the user named, if the file's first chunk has no record with it."""
    for field, key in reading.options.columns.items():
        is_unchecked = key and field not in reading.mapping
        if is_unchecked and not any(key in record for record in chunk.records):
            raise UsageError(
                f"The {reading.layout} records in {reading.file.name} have no {key} at their "
                f"top level for --column {field}."
            )
