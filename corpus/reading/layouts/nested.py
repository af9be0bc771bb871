"""For layouts whose records are nested, and are read one at a time."""

from collections.abc import Callable, Iterator

from harken.corpus.errors import UsageError
from harken.corpus.reading.records import Chunk, Columns, Reading, Record

_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
_REJECT = {"reject": "a field is missing, or is not laid out as the platform writes it"}


def guarded(row_of: Callable[..., Record], *arguments: object) -> Record:
    """A post's fields or, if it is misshapen, its rejection. The rest of its page goes on."""
    try:
        return row_of(*arguments)
    except _MISSHAPEN:
        return _REJECT


def by_record(
    rows_of: Callable[[Record, Reading], Iterator[Record]], label: str = "label"
) -> Callable[[Chunk, Reading], Columns]:
    """A layout's `columns`, from a function that gives the fields of one record's posts.

    Users add fields of their own to a platform's records. A `label` goes to the field `label`.
    """

    def columns(chunk: Chunk, reading: Reading) -> Columns:
        rows: list[Record] = []
        named = dict(reading.options.columns)
        for name, key in named.items() - reading.mapping.items():
            if key and not any(key in record for record in chunk.records):
                raise UsageError(
                    f"The {reading.layout} records in {reading.file.name} have no {key} at their "
                    f"top level for --column {name}."
                )
        reading.mapping, named = named, {label: "label"} | named
        for line, record in zip(chunk.lines, chunk.records, strict=True):
            try:
                posts = list(rows_of(record, reading))
            except _MISSHAPEN:
                posts = [_REJECT]
            own = {name: record.get(key) for name, key in named.items() if key in record or not key}
            rows += [post | own | {"line": line} for post in posts]
        return {name: [row.get(name) for row in rows] for name in {"line"}.union(*rows)}

    return columns
