"""Take what a store has tombstones for out of every one of its files."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.io.database import Database, database, with_places
from harken.corpus.io.sql import arrow_view, new_table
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
    """Erase the forgotten posts, and all that was derived from them.

    Rejected rows go if their file is named after one of the authors in `names`. A second call
    finishes what an interrupted one began.
    """
    retry_if_stale(lambda: _erase_posts(store))
    retry_if_stale(lambda: _erase_predictions(store))
    retry_if_stale(lambda: _erase_file_records(store, names))
    retry_if_stale(lambda: store.table("rejects").erase(["file"], partial(_named_after, names)))
    # The cache is keyed by text, and so cannot tell whose posts it holds.
    if store.has_feature_cache:
        retry_if_stale(lambda: store.table(FEATURE_CACHE).clear())


def as_words(names: list[str]) -> str:
    """Make a pattern that finds any of the names, in any case, but not inside a longer word."""
    return rf"(?i)(^|[^\pL\pN])({'|'.join(map(re.escape, names))})($|[^\pL\pN])"


def _erase_posts(store: Store) -> None:
    """Erase every revision of each forgotten post, even one under another author's name."""
    with database() as db:
        revisions = arrow_view(db, "revisions", store.dataset("posts"))
        is_forgotten = attach_tombstones(db, store)
        query = f"SELECT DISTINCT {KEY_SQL} FROM {revisions} WHERE {is_forgotten}"
        to_erase = new_table(db, "to_erase", query)

        def is_to_erase(keys: pa.Table) -> pa.Array:
            db.register("keys", with_places(keys))
            return _mask(db, f"keys SEMI JOIN {to_erase} USING ({KEY_SQL})", len(keys))

        store.table("posts").erase(KEY, is_to_erase)


def _erase_predictions(store: Store) -> None:
    """Erase the predictions that are not in use. The queue uses the past ones of every post."""
    table = store.table("predictions")
    with database() as db:
        posts = store.attach(db)
        past = attach_past_predictions(db, store, posts)
        used = new_table(db, "used", f"SELECT model, inputs FROM {past}")
        for choice in chosen_models(store).values():
            predicted = attach_predictions(db, store, posts, choice)
            db.execute(f"INSERT INTO {used} SELECT ?, inputs FROM {predicted}", [choice.model])

        def is_unused(keys: pa.Table) -> pa.Array:
            db.register("keys", with_places(keys))
            used_here = f"FROM {used} SEMI JOIN keys USING (model, inputs)"
            return _mask(db, f"keys ANTI JOIN ({used_here}) USING (model, inputs)", len(keys))

        table.erase(["model", "inputs"], is_unused)


def _erase_file_records(store: Store, names: list[str]) -> None:
    """Drop the record of the files that were read, since one may be named after an author.

    Files with rejected rows stay, so that those rows are not reported again. Their names are known.
    """
    rejects = store.dataset("rejects").to_batches(columns=["file"])
    if any(_named_after(names, pa.table(batch)).true_count for batch in rejects):
        store.table("files").clear()
    else:
        store.table("files").erase(["rejected"], _without_rejects)


def _without_rejects(files: pa.Table) -> pa.Array:
    return pc.equal(files["rejected"], 0).combine_chunks()


def _named_after(names: list[str], rejects: pa.Table) -> pa.Array:
    # A file named by a number is far likelier a night's or a part's than an author's.
    words = [name for name in names if not name.isdecimal()]
    if not words:
        return pa.repeat(False, len(rejects))
    return pc.match_substring_regex(rejects["file"], as_words(words)).combine_chunks()


def _mask(db: Database, rows: str, length: int) -> pa.Array:
    """Make a mask that is true at each `place` of the `rows`, which is what follows FROM."""
    places = db.sql(f"SELECT place FROM {rows}").to_arrow_table()["place"]
    return pc.is_in(pa.arange(0, length), places)
