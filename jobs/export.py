"""`harken export`: write a store's posts or authors, with their scores and labels, to one file."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.errors import UsageError
from harken.corpus.io import BATCH_ROWS
from harken.corpus.io.database import Database, database
from harken.corpus.io.scratch import scratch
from harken.corpus.io.spool import Spool
from harken.corpus.io.sql import new_table, parquet_view
from harken.corpus.io.table_files import check_table_file, write_batches
from harken.corpus.schema import KEY, KEY_SQL, POST, TIME
from harken.corpus.store.damage import naming_damage
from harken.corpus.store.predictions import ChosenModel, attach_predictions, chosen_models
from harken.corpus.store.store import Store, StoredPosts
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
_Columns = dict[str, Any]
_Models = Mapping[Unit, ChosenModel]


@dataclass(frozen=True)
class ExportResult:
    """What an export wrote."""

    out: str
    level: str
    rows: int
    unlabelled: int
    """The number of rows for which the store's model has no prediction."""

    def __str__(self) -> str:
        text = f"Wrote {self.rows:,} {self.level}s to {self.out}."
        if self.unlabelled:
            text += (
                f" {self.unlabelled:,} have no label: run harken score, unless they are in none of "
                "the model's timelines."
            )
        return text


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
        posts = opened.attach(db)
        if unit == "author":
            names = _author_names(models)
            parts = (
                _author_columns(batch, models) for batch in histories(db, opened, posts, models)
            )
        else:
            names = _post_names(models, with_text=with_text)
            parts = _post_columns(db, opened, posts, models, with_text=with_text)
        schema = pa.schema([(name, _NOT_NUMBERS.get(name, pa.float32())) for name in names])
        batches = (_batch(columns, schema, opened) for columns in parts)
        yield pa.RecordBatchReader.from_batches(schema, batches)


def _batch(columns: _Columns, schema: pa.Schema, store: Store) -> pa.RecordBatch:
    """Make a batch of the schema's columns, with pseudonyms in place of the authors' names."""
    authors = zip(columns["source"].to_pylist(), columns["author"].to_pylist(), strict=True)
    pseudonyms = [store.pseudonym(source, name) if name else name for source, name in authors]
    columns = columns | {"author": pseudonyms}
    arrays = [pa.array(columns[field.name], from_pandas=True).cast(field.type) for field in schema]
    return pa.record_batch(arrays, schema=schema)


def _post_model(models: _Models) -> ChosenModel | None:
    """Choose the model that gives a post's row its label."""
    return models.get("post") or models.get("timeline")


def _prediction_names(model: ChosenModel | None) -> list[str]:
    if model is None:
        return []
    return ["label", "risk", *(f"p_{level}" for level in model.levels)]


def _probability_columns(columns: _Columns, model: ChosenModel | None) -> _Columns:
    """Split the list of probabilities into a column for each level."""
    if model is None:
        return {}
    return {
        f"p_{level}": pc.list_element(columns["probabilities"], index)
        for index, level in enumerate(model.levels)
    }


def _post_names(models: _Models, *, with_text: bool) -> list[str]:
    names = [*_IDENTITY, *NAMES, *_prediction_names(_post_model(models))]
    if "timeline" in models:
        names.append("moment")
    names.append("change")
    if with_text:
        names += ["title", "text"]
    return names


def _post_columns(
    db: Database, store: Store, posts: StoredPosts, models: _Models, *, with_text: bool
) -> Generator[_Columns]:
    selected = [*_IDENTITY, "windows", "scores", "change"]
    if with_text:
        selected += ["title", "text"]
    tables = [_attach_changes(db, store, posts)]
    model = _post_model(models)
    if model:
        predicted = attach_predictions(db, store, posts, model)
        selected += [f"{predicted}.{name}" for name in ("label", "risk", "probabilities")]
        tables.append(predicted)
    if "timeline" in models:
        moments = attach_predictions(db, store, posts, models["timeline"])
        selected.append(f"{moments}.label AS moment")
        tables.append(moments)

    joins = " ".join(f"LEFT JOIN {table} USING ({KEY_SQL})" for table in tables)
    query = f"SELECT {', '.join(selected)} FROM {posts.current} {joins}"
    for batch in db.sql(query).to_arrow_reader(BATCH_ROWS):
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns |= dict(zip(NAMES, mean_scores(batch).T, strict=True))
        yield columns | _probability_columns(columns, model)


def _attach_changes(db: Database, store: Store, posts: StoredPosts) -> str:
    """Make a table of each post's key and its `change`."""
    schema = pa.schema([*map(POST.field, KEY), ("change", pa.float32())])
    with scratch() as folder:
        with Spool(folder / "changes", schema) as spool:
            for batch in histories(db, store, posts, models={}):
                change = pa.array(batch.change, from_pandas=True)
                spool.extend(batch.authors.posts.append_column("change", change))
        return new_table(db, "changes", f"FROM {parquet_view(db, 'spooled', spool.path)}")


def _author_names(models: _Models) -> list[str]:
    names = ["source", "author", "posts", "first_post_at", "last_post_at", *NAMES]
    names += _prediction_names(models.get("author"))
    names += ["change", "mood_drop"]
    if "post" in models:
        names += ["risk_rise", "highest_post_risk"]
    if "timeline" in models:
        names.append("moments")
    return names


def _author_columns(batch: Histories, models: _Models) -> _Columns:
    authors = batch.authors
    starts = authors.start
    last = authors.posts.take(authors.stop - 1).combine_chunks()
    columns = {name.removeprefix("author_"): last[name].chunk(0) for name in last.column_names}
    means = np.add.reduceat(batch.scores, starts, dtype=float) / authors.sizes[:, None]
    is_latest = authors.rows >= authors.stop.repeat(authors.sizes) - MOST_LATEST
    columns |= dict(zip(NAMES, means.T, strict=True))
    columns |= {
        "posts": authors.sizes,
        "first_post_at": np.fmin.reduceat(batch["created_at"], starts),
        "last_post_at": np.fmax.reduceat(batch["created_at"], starts),
        "change": np.fmax.reduceat(np.where(is_latest, batch.change, np.nan), starts),
        "mood_drop": batch.mood_drop,
    }
    if "post" in models:
        columns["risk_rise"] = batch.risk_rise
        columns["highest_post_risk"] = np.fmax.reduceat(batch["post_risk"], starts)
    if "timeline" in models:
        moment_levels = pa.array(models["timeline"].levels[1:])
        is_moment = pc.is_in(authors.posts["timeline_label"], moment_levels)
        columns["moments"] = np.add.reduceat(is_moment.to_numpy(), starts, dtype=int)
    return columns | _probability_columns(columns, models.get("author"))
