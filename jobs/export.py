"""`harken export`: write a store's posts or authors, with their scores and labels, to one file."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database, database
from harken.corpus.io.scratch import scratch
from harken.corpus.io.spool import Spool
from harken.corpus.io.table_files import check_table_file, write_batches
from harken.corpus.schema import KEY, KEY_SQL, POST, TIME
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.predictions import ChosenModel, attach_predictions, chosen_models
from harken.corpus.store.store import Store
from harken.corpus.units import Unit
from harken.featurize.change import MOST_LATEST
from harken.featurize.encodings import mean_scores
from harken.featurize.scores import NAMES
from harken.jobs.scoring.histories import Histories, histories

_IDENTITY = [*KEY, "author", "community", "created_at"]
_NOT_NUMBERS = {field.name: field.type for field in POST} | {
    "moment": pa.string(),
    "posts": pa.int64(),
    "moments": pa.int64(),
    "first_post_at": TIME,
    "last_post_at": TIME,
}
_ROWS = 2048
_Columns = dict[str, Any]
_Models = Mapping[Unit, ChosenModel]


@dataclass(frozen=True)
class ExportResult:
    out: str
    level: str
    rows: int
    unlabelled: int
    """Rows for which the store's model has no prediction."""

    def __str__(self) -> str:
        why = "have no label: run harken score, unless they are in none of the model's timelines."
        waiting = f" {self.unlabelled:,} {why}" if self.unlabelled else ""
        return f"Wrote {self.rows:,} {self.level}s to {self.out}.{waiting}"


def export(
    location: str, out: str, *, with_text: bool = False, level: str = "post"
) -> ExportResult:
    """Write a row for each of the store's posts or authors to the file `out`."""
    check_table_file(out)
    rows = 0
    unlabelled = 0

    def counted(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        nonlocal rows, unlabelled
        for batch in batches:
            rows += batch.num_rows
            if "label" in batch.schema.names:
                unlabelled += batch["label"].null_count
            yield batch

    with exported_batches(location, unit=level, with_text=with_text) as batches:
        write_batches(out, batches.schema, counted(batches))
    return ExportResult(out, level, rows, unlabelled)


@contextmanager
def exported_batches(
    store: str, *, unit: str = "post", with_text: bool = False
) -> Iterator[pa.RecordBatchReader]:
    """Open the rows of an export as a stream of batches, without writing a file."""
    if with_text and unit == "author":
        raise UsageError(
            "An author's row has no text. Export posts --with-text, and join by author."
        )
    opened = Store.open(store)
    models = chosen_models(opened)
    with naming_damage(store), database() as db:
        opened.attach(db)
        if unit == "author":
            names = _author_names(models)
            parts = (_authors(some, models) for some in histories(db, opened, models))
        else:
            names = _post_names(models, with_text)
            parts = _posts(db, opened, models, with_text)
        schema = pa.schema([(name, _NOT_NUMBERS.get(name, pa.float32())) for name in names])
        model = _labelling(models, unit)
        batches = (_batch(part | _chances(part, model), schema, opened) for part in parts)
        yield pa.RecordBatchReader.from_batches(schema, batches)


def _batch(columns: _Columns, schema: pa.Schema, store: Store) -> pa.RecordBatch:
    """Make a batch of the schema's columns, with pseudonyms in place of the authors' names."""
    authors = zip(columns["source"].to_pylist(), columns["author"].to_pylist(), strict=True)
    pseudonyms = [store.pseudonym(source, name) if name else name for source, name in authors]
    columns = columns | {"author": pseudonyms}
    arrays = [pa.array(columns[field.name], from_pandas=True).cast(field.type) for field in schema]
    return pa.record_batch(arrays, schema=schema)


def _labelling(models: _Models, level: str) -> ChosenModel | None:
    if level == "author":
        return models.get("author")
    return models.get("post") or models.get("timeline")


def _said(model: ChosenModel | None) -> list[str]:
    return ["label", "risk", *(f"p_{level}" for level in model.levels)] if model else []


def _chances(columns: _Columns, model: ChosenModel | None) -> _Columns:
    names = enumerate(_said(model)[2:])
    return {name: pc.list_element(columns["probabilities"], place) for place, name in names}


def _post_names(models: _Models, with_text: bool) -> list[str]:
    moment, words = ["moment"] * ("timeline" in models), ["title", "text"] * with_text
    return [*_IDENTITY, *NAMES, *_said(_labelling(models, "post")), *moment, "change", *words]


def _posts(db: Database, store: Store, models: _Models, with_text: bool) -> Generator[_Columns]:
    _attach_changes(db, store)
    columns = [*_IDENTITY, *["title", "text"] * with_text, "windows", "scores", "change"]
    tables = ["changes"]
    if model := _labelling(models, "post"):
        attach_predictions(db, store, model)
        columns += ["predicted.label", "predicted.risk", "predicted.probabilities"]
        tables += ["predicted"]
    if model := models.get("timeline"):
        attach_predictions(db, store, model, "moments")
        columns += ["moments.label AS moment"]
        tables += ["moments"]
    joins = " ".join(f"LEFT JOIN {table} USING ({KEY_SQL})" for table in tables)
    for posts in db.sql(f"SELECT {', '.join(columns)} FROM current {joins}").to_arrow_reader(_ROWS):
        yield dict(zip([*posts.schema.names, *NAMES], [*posts, *mean_scores(posts).T], strict=True))


def _attach_changes(db: Database, store: Store) -> None:
    schema = pa.schema([*map(POST.field, KEY), ("change", pa.float32())])
    with scratch() as folder:
        with Spool(folder / "changes", schema) as spool:
            for some in histories(db, store, {}):
                spool.extend(
                    some.authors.posts.append_column(
                        "change", pa.array(some.change, from_pandas=True)
                    )
                )
        db.read_parquet(str(spool.path)).create("changes")


def _author_names(models: _Models) -> list[str]:
    return [
        *("source", "author", "posts", "first_post_at", "last_post_at", *NAMES),
        *_said(models.get("author")),
        *("change", "mood_drop"),
        *["risk_rise", "highest_post_risk"] * ("post" in models),
        *["moments"] * ("timeline" in models),
    ]


def _authors(some: Histories, models: _Models) -> _Columns:
    authors, starts = some.authors, some.authors.start
    last = authors.posts.take(authors.stop - 1).combine_chunks()
    columns = {name.removeprefix("author_"): last[name].chunk(0) for name in last.column_names}
    means = np.add.reduceat(some.scores, starts, dtype=float) / authors.sizes[:, None]
    is_latest = authors.rows >= authors.stop.repeat(authors.sizes) - MOST_LATEST
    columns |= dict(zip(NAMES, means.T, strict=True)) | {
        "posts": authors.sizes,
        "first_post_at": np.fmin.reduceat(some["created_at"], starts),
        "last_post_at": np.fmax.reduceat(some["created_at"], starts),
        "change": np.fmax.reduceat(np.where(is_latest, some.change, np.nan), starts),
        "mood_drop": some.mood_drop,
    }
    if "post" in models:
        columns["risk_rise"] = some.risk_rise
        columns["highest_post_risk"] = np.fmax.reduceat(some["post_risk"], starts)
    if timeline := models.get("timeline"):
        marked = pc.is_in(authors.posts["timeline_label"], pa.array(timeline.levels[1:]))
        columns["moments"] = np.add.reduceat(marked.to_numpy(), starts, dtype=int)
    return columns
