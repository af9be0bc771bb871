"""Take what a store has tombstones for out of every one of its files."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.io.database import Database, database, with_places
from harken.corpus.schema import KEY, KEY_SQL
from harken.corpus.store.format import FEATURE_CACHE
from harken.corpus.store.predictions import (
    attach_past_predictions,
    attach_predictions,
    chosen_models,
)
from harken.corpus.store.retry import retry_if_stale
from harken.corpus.store.store import Store
from harken.corpus.store.tombstones import attach_tombstones


def erase(store: Store, names: list[str]) -> None:
    """It may be run again, and then finishes what an interrupted run began.

    Rejected rows go if their file is named after one of the authors in `names`.
    """
    retry_if_stale(lambda: _posts(store))
    retry_if_stale(lambda: _predictions(store))
    retry_if_stale(lambda: _files(store, names))
    retry_if_stale(lambda: _rejects(store, names))
    # The cache is keyed by text, and so cannot tell whose posts it holds.
    if store.has_feature_cache:
        retry_if_stale(lambda: store.table(FEATURE_CACHE).clear())


def _posts(store: Store) -> None:
    """Every revision of a post goes, even one under another name."""
    with database() as db:
        db.register("stored", store.dataset("posts"))
        forgotten = attach_tombstones(db, store)
        db.execute(
            f"CREATE TABLE doomed AS SELECT DISTINCT {KEY_SQL} FROM stored WHERE {forgotten}"
        )

        marked = partial(_marked, db, f"SEMI JOIN doomed USING ({KEY_SQL})")
        store.table("posts").erase(KEY, marked)


def _predictions(store: Store) -> None:
    """Keep only those that are in use. The queue uses the past ones of the posts that remain."""
    table = store.table("predictions")
    with database() as db:
        store.attach(db)
        attach_past_predictions(db, store)
        db.execute("CREATE TABLE used AS SELECT model, inputs FROM past_predictions")
        for choice in chosen_models(store).values():
            attach_predictions(db, store, choice)
            db.execute("INSERT INTO used SELECT ?, inputs FROM predicted", [choice.model])
        unused = "ANTI JOIN (FROM used SEMI JOIN keys USING (model, inputs)) USING (model, inputs)"
        marked = partial(_marked, db, unused)
        table.erase(["model", "inputs"], marked)


def _files(store: Store, names: list[str]) -> None:
    """Drop the record of the files that were read, since one may be named after an author.

    Those with rejected rows stay, so that those rows are not reported again. Their names are known.
    """
    rejects = store.dataset("rejects").to_batches(columns=["file"])
    if any(_named_after(names, pa.table(rows)).true_count for rows in rejects):
        store.table("files").clear()
    else:
        store.table("files").erase(["rejected"], _without_rejects)


def _without_rejects(files: pa.Table) -> pa.Array:
    return pc.equal(files["rejected"], 0).combine_chunks()


def _rejects(store: Store, names: list[str]) -> None:
    store.table("rejects").erase(["file"], partial(_named_after, names))


def _named_after(names: list[str], rejects: pa.Table) -> pa.Array:
    # A file named by a number is far likelier a night's or a part's than an author's.
    words = [name for name in names if not name.isdecimal()]
    if not words:
        return pa.repeat(False, len(rejects))
    return pc.match_substring_regex(rejects["file"], as_words(words)).combine_chunks()


def as_words(names: list[str]) -> str:
    """A pattern that finds any of the names, in any case, but not inside a longer word."""
    return rf"(?i)(^|[^\pL\pN])({'|'.join(map(re.escape, names))})($|[^\pL\pN])"


def _marked(db: Database, join: str, keys: pa.Table) -> pa.Array:
    """Which of the keys the join keeps."""
    db.register("keys", with_places(keys))
    found = db.sql(f"SELECT place FROM keys {join}").to_arrow_table()["place"]
    return pc.is_in(pa.arange(0, keys.num_rows), found)
