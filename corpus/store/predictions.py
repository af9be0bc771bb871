"""Keep track of a store's models, and join their predictions to its posts.

A prediction is keyed by its model and by a fingerprint of all that the model read. Whatever is
stale after a new model, an edit, a reply or a crash is then one anti-join.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.io.database import Database
from harken.corpus.io.sql import arrow_view, count_rows, new_table
from harken.corpus.replies import REPLIES_READ
from harken.corpus.schema import FEATURES, KEY, KEY_SQL, POST
from harken.corpus.store.format import CHOICES
from harken.corpus.store.store import Store, StoredPosts
from harken.corpus.units import MOST_BACK, ROWS, UNIT, WRITTEN, Input, Unit, read_units

_REPLIES_HASH = "sum(md5_number_lower(reply_digest || place))"


@dataclass(frozen=True)
class ChosenModel:
    """A model that a store uses, described well enough to read predictions without loading it."""

    level: Unit
    model: str
    """The model's fingerprint, which also names its folder under `models/`."""
    recipe: str
    levels: list[str]
    reads: list[Input]


@dataclass(frozen=True)
class StalePosts:
    """The posts of the units that wait for a model's predictions."""

    posts: StoredPosts
    choice: ChosenModel
    keys: str
    """The table of their keys, with the columns `inputs` and `is_stale`."""
    count: int

    def units(self, rows: int = ROWS) -> Iterator[pa.Table]:
        """Yield the posts in batches of whole units. Of a timeline, only those `is_stale` wait."""
        columns = [*POST.names, "inputs", "is_stale"]
        if "encoder" in self.choice.reads:
            columns += FEATURES.names
        return read_units(
            self.posts.db,
            self.choice.level,
            columns,
            posts=self.posts.current,
            wanted=self.keys,
            links=self.posts.threads.links if "replies" in self.choice.reads else None,
            rows=rows,
        )


def chosen_models(store: Store) -> dict[Unit, ChosenModel]:
    """Give the model that the store now uses for each unit that has one."""
    latest = {row["level"]: row for row in _choices(store)}
    return {unit: ChosenModel(**row) for unit, row in latest.items() if row["model"]}


def post_models(store: Store) -> list[ChosenModel]:
    """List every model of posts that the store has ever used."""
    choices = [ChosenModel(**row) for row in _choices(store) if row["model"]]
    return list({choice.model: choice for choice in choices if choice.level == "post"}.values())


def has_chosen(store: Store) -> bool:
    """Say whether the store was ever given a model, or told to use none."""
    return bool(store.dataset("choices").count_rows())


def choose(store: Store, choices: list[ChosenModel]) -> None:
    """Make each model the store's model for its unit. An empty list leaves the store with none."""
    if choices:
        rows = [asdict(choice) for choice in choices]
    else:
        rows = [{"level": unit} for unit in get_args(Unit)]
    now = {"chosen_at": datetime.now(UTC)}
    store.table("choices").extend(pa.Table.from_pylist([row | now for row in rows], CHOICES))


def attach_predictions(db: Database, store: Store, posts: StoredPosts, choice: ChosenModel) -> str:
    """Make a table of each post's key and `inputs`, and of any prediction from those.

    An author's prediction stands beside each of their posts.
    """
    join_replies = ""
    if "replies" in choice.reads:
        join_replies = f"""
            LEFT JOIN (
                SELECT {KEY_SQL}, {_REPLIES_HASH} AS replies_hash
                FROM {posts.threads.links} WHERE place <= {REPLIES_READ} GROUP BY ALL
            ) USING ({KEY_SQL})
        """
    # A sum of hashes stands for a whole unit, and needs neither an order nor room for a list.
    total = "sum(md5_number_lower(post_inputs))"
    inputs = {
        "post": "post_inputs",
        "author": f"{total} OVER (PARTITION BY unit)",
        "timeline": f"{total} OVER (PARTITION BY unit ORDER BY written ROWS {MOST_BACK} PRECEDING)",
    }[choice.level]
    of_model = store.dataset("predictions").filter(pc.field("model") == choice.model)
    predictions = arrow_view(db, "predictions", of_model)
    query = f"""
        SELECT * FROM (
            SELECT {KEY_SQL}, {"NULL::VARCHAR AS" if choice.level == "post" else ""} unit,
                md5(({inputs})::VARCHAR) AS inputs
            FROM (
                SELECT {KEY_SQL}, {UNIT[choice.level]} AS unit, row({WRITTEN}) AS written,
                    {_what_is_read(choice)} AS post_inputs
                FROM {posts.current} {join_replies}
            )
            WHERE unit IS NOT NULL
        )
        -- Two runs at once may both have predicted the same.
        LEFT JOIN (
            SELECT DISTINCT ON (inputs) inputs, label, risk, probabilities FROM {predictions}
        ) USING (inputs)
    """
    return new_table(db, "predicted", query)


def attach_past_predictions(db: Database, store: Store, posts: StoredPosts) -> str:
    """Make a table of what each model of posts ever said of each wording.

    That covers a post's earlier revisions, and the post as it stood before each of its replies.
    """
    predictions = arrow_view(db, "predictions", store.dataset("predictions"))
    columns = [*KEY, "digest", "model", "inputs", "label"]
    nulls = ", ".join(f"NULL::VARCHAR AS {column}" for column in columns)
    past = new_table(db, "past_predictions", f"SELECT {nulls} LIMIT 0")
    for choice in post_models(store):
        join_replies = ""
        if "replies" in choice.reads:
            join_replies = f"""
                JOIN (
                    SELECT {KEY_SQL},
                        {_REPLIES_HASH} OVER (PARTITION BY {KEY_SQL} ORDER BY place) AS replies_hash
                    FROM {posts.threads.links} WHERE place <= {REPLIES_READ}
                    UNION ALL SELECT {KEY_SQL}, NULL FROM {posts.threads.posts}
                ) USING ({KEY_SQL})
            """
        insertion = f"""
            INSERT INTO {past}
            SELECT {", ".join(columns)}
            FROM (
                SELECT {KEY_SQL}, digest, md5({_what_is_read(choice)}) AS inputs
                FROM {posts.revisions} {join_replies}
            )
            JOIN (SELECT model, inputs, label FROM {predictions} WHERE model = ?) USING (inputs)
        """
        db.execute(insertion, [choice.model])
    return past


def find_stale(db: Database, store: Store, choice: ChosenModel) -> StalePosts:
    """Find the units that lack a prediction from this model."""
    posts = store.attach(db)
    predicted = attach_predictions(db, store, posts, choice)
    query = f"""
        SELECT {KEY_SQL}, inputs, label IS NULL AS is_stale FROM {predicted}
        WHERE is_stale OR unit IN (SELECT unit FROM {predicted} WHERE label IS NULL)
    """
    keys = new_table(db, "stale", query)
    return StalePosts(posts, choice, keys, count_rows(db, keys))


def _choices(store: Store) -> list[dict[str, Any]]:
    """List every choice of a model, oldest first."""
    table = store.dataset("choices").to_table().sort_by("chosen_at")
    rows: list[dict[str, Any]] = table.drop_columns("chosen_at").to_pylist()
    return rows


def _what_is_read(choice: ChosenModel) -> str:
    """Spell out, in SQL, all that the model reads of one post."""
    parts = ["source", "kind", "id", "digest"]
    if "details" in choice.reads:
        parts += ["metadata::VARCHAR"]
    if "details" in choice.reads or choice.level != "post":
        parts += ["epoch_us(created_at)", "position"]
    if choice.level == "author":
        parts += ["timeline"]
    if "replies" in choice.reads:
        parts += ["replies_hash"]
    return f"concat_ws(chr(0), {', '.join(parts)})"
