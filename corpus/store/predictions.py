"""A store's models, and what they say of its posts.

A prediction is keyed by its model and by a fingerprint of all that the model read. Whatever is
stale after a new model, an edit, a reply or a crash is then one anti-join.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.io.database import Database
from harken.corpus.replies import REPLIES_READ, link_replies
from harken.corpus.schema import FEATURES, KEY_SQL, POST
from harken.corpus.store.format import CHOICES
from harken.corpus.store.store import Store
from harken.corpus.units import MOST_BACK, ROWS, UNIT, WRITTEN, Input, Unit, read_units

_REPLIES = "sum(md5_number_lower(reply_digest || place))"


@dataclass(frozen=True)
class ChosenModel:
    """A model that a store uses. It says enough to read predictions without loading the model."""

    level: Unit
    model: str
    """Its fingerprint, which also names its folder under `models/`."""
    recipe: str
    levels: list[str]
    reads: list[Input]


def chosen_models(store: Store) -> dict[Unit, ChosenModel]:
    rows = store.dataset("choices").to_table().sort_by("chosen_at").drop_columns("chosen_at")
    last = {row["level"]: row for row in rows.to_pylist()}
    return {level: ChosenModel(**row) for level, row in last.items() if row["model"]}


def post_models(store: Store) -> list[ChosenModel]:
    """List every model of posts that the store has ever used."""
    rows = store.dataset("choices").to_table().sort_by("chosen_at").drop_columns("chosen_at")
    choices = [ChosenModel(**row) for row in rows.to_pylist() if row["model"]]
    return list({choice.model: choice for choice in choices if choice.level == "post"}.values())


def has_chosen(store: Store) -> bool:
    """Whether the store was ever given a model, or told to use none."""
    return bool(store.dataset("choices").count_rows())


def choose(store: Store, choices: list[ChosenModel]) -> None:
    """Each takes the place of the store's model of its level. With none, the store uses none."""
    rows = [asdict(each) for each in choices] or [{"level": level} for level in get_args(Unit)]
    now = {"chosen_at": datetime.now(UTC)}
    store.table("choices").extend(pa.Table.from_pylist([row | now for row in rows], CHOICES))


def attach_predictions(
    db: Database, store: Store, choice: ChosenModel, name: str = "predicted"
) -> None:
    """Make a table of each post's key and `inputs`, and of any prediction from those.

    An author's prediction stands beside each of their posts. `db` must have the store attached.
    """
    answers = ""
    if "replies" in choice.reads:
        link_replies(db)
        answers = f"""
            LEFT JOIN (
                SELECT {KEY_SQL}, {_REPLIES} AS answers
                FROM links WHERE place <= {REPLIES_READ} GROUP BY ALL
            ) USING ({KEY_SQL})
        """
    # A sum of hashes stands for a whole unit, and needs neither an order nor room for a list.
    over = "sum(md5_number_lower(own)) OVER (PARTITION BY unit {})"
    past = over.format(f"ORDER BY written ROWS {MOST_BACK} PRECEDING")
    inputs = {"post": "own", "author": over.format(""), "timeline": past}[choice.level]
    db.register("kept", store.dataset("predictions").filter(pc.field("model") == choice.model))
    db.execute(f"""
        CREATE OR REPLACE TABLE {name} AS
        SELECT * FROM (
            SELECT {KEY_SQL}, {"NULL::VARCHAR AS" if choice.level == "post" else ""} unit,
                md5(({inputs})::VARCHAR) AS inputs
            FROM (
                SELECT {KEY_SQL}, {UNIT[choice.level]} AS unit, row({WRITTEN}) AS written,
                    {_what_is_read(choice)} AS own
                FROM current {answers}
            )
            WHERE unit IS NOT NULL
        )
        -- Two runs at once may both have predicted the same.
        LEFT JOIN (SELECT DISTINCT ON (inputs) inputs, label, risk, probabilities FROM kept)
        USING (inputs)
    """)


def attach_past_predictions(db: Database, store: Store) -> None:
    """Make the table `past_predictions`: what each model of posts ever said of each wording.

    That covers a post's earlier revisions, and the post as it stood before each of its replies.
    `db` must have the store attached.
    """
    db.register("every_prediction", store.dataset("predictions"))
    db.execute("""
        CREATE OR REPLACE TABLE past_predictions (
            source VARCHAR, kind VARCHAR, id VARCHAR, digest VARCHAR,
            model VARCHAR, inputs VARCHAR, label VARCHAR
        )
    """)
    for choice in post_models(store):
        answers = ""
        if "replies" in choice.reads:
            link_replies(db)
            answers = f"""
                JOIN (
                    SELECT {KEY_SQL},
                        {_REPLIES} OVER (PARTITION BY {KEY_SQL} ORDER BY place) AS answers
                    FROM links WHERE place <= {REPLIES_READ}
                    UNION ALL SELECT {KEY_SQL}, NULL FROM places
                ) USING ({KEY_SQL})
            """
        db.execute(
            f"""
            INSERT INTO past_predictions
            SELECT {KEY_SQL}, digest, model, inputs, label
            FROM (
                SELECT {KEY_SQL}, digest, md5({_what_is_read(choice)}) AS inputs
                FROM stored {answers}
            )
            JOIN (SELECT model, inputs, label FROM every_prediction WHERE model = ?) USING (inputs)
            """,
            [choice.model],
        )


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
        parts += ["answers"]
    return f"concat_ws(chr(0), {', '.join(parts)})"


def find_stale(db: Database, store: Store, choice: ChosenModel) -> int:
    """How many posts the units have that wait for this model."""
    store.attach(db)
    attach_predictions(db, store, choice)
    db.execute(f"""
        CREATE TABLE wanted AS SELECT {KEY_SQL}, inputs, label IS NULL AS is_stale FROM predicted
        WHERE is_stale OR unit IN (SELECT unit FROM predicted WHERE label IS NULL)
    """)
    return len(db.table("wanted"))


def stale_units(db: Database, choice: ChosenModel, rows: int = ROWS) -> Iterator[pa.Table]:
    """Those posts, with their `inputs`. Of a timeline, only the ones marked `is_stale` wait."""
    features = FEATURES.names if "encoder" in choice.reads else []
    columns = [*POST.names, "inputs", "is_stale", *features]
    return read_units(db, choice.level, columns, "replies" in choice.reads, rows=rows)
