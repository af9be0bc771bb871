"""`harken export`: write a store's posts and their mean scores to one file."""

import hashlib
import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from corpus.errors import UsageError
from corpus.locations import replacing
from corpus.schema import POST
from corpus.store.store import Store
from featurize.features import mean_scores
from featurize.scores import NAMES

_IDENTITY = ["source", "kind", "id", "author", "community", "created_at"]
_TEXT = ["title", "text"]
_Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class Summary:
    out: str
    rows: int

    def __str__(self) -> str:
        return f"Wrote {self.rows:,} posts to {self.out}."


def export(location: str, out: str, with_text: bool = False) -> Summary:
    if (write := _WRITERS.get(PurePosixPath(out).suffix.lower())) is None:
        raise UsageError(f"--out must end in .parquet, .csv or .jsonl, and {out} does not.")
    store, words = Store.open(location), _TEXT if with_text else []
    scores = [pa.field(name, pa.float32()) for name in NAMES]
    schema = pa.schema([*map(POST.field, _IDENTITY), *scores, *map(POST.field, words)])
    rows = 0

    def batches() -> _Batches:
        nonlocal rows
        for posts in store.current([*_IDENTITY, *words, "windows", "scores"]):
            columns = dict(zip(posts.schema.names, posts.columns, strict=True))
            columns |= dict(zip(NAMES, mean_scores(posts).T, strict=True))
            columns["author"] = [
                author and pseudonym(store.key, source, author)
                for source, author in zip(
                    *posts.select(["source", "author"]).to_pydict().values(), strict=True
                )
            ]
            rows += posts.num_rows
            yield pa.record_batch([columns[name] for name in schema.names], schema=schema)

    with replacing(out) as file:
        write(file, schema, batches())
    return Summary(out, rows)


def pseudonym(key: bytes, source: str, author: str) -> str:
    """The same in every export of one store. Without its key, no name can be tested against it."""
    return "u" + hmac.new(key, f"{source}\0{author}".encode(), hashlib.sha256).hexdigest()[:20]


def _parquet(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _csv(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    options = pyarrow.csv.WriteOptions(quoting_header="none")
    with pyarrow.csv.CSVWriter(file, schema, write_options=options) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch(list(map(_inert, batch.columns)), schema=schema))


def _inert(column: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    if column.type != pa.string():
        return column
    marked = pc.replace_substring_regex(column, r"^([-=+@\t\r＝＋－＠])", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, r"^-\d+$"), column, marked)


def _json_lines(file: pa.NativeFile, schema: pa.Schema, batches: _Batches) -> None:
    for batch in batches:
        file.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


_WRITERS: dict[str, Callable[[pa.NativeFile, pa.Schema, _Batches], None]] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _json_lines,
}
