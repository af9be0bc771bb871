"""Which posts are in the queue, and in which lane."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import pyarrow as pa

from corpus.errors import UsageError
from corpus.reading.filters import wanted_communities
from corpus.reading.labels import joined_by_id
from corpus.schema import KEY_SQL
from corpus.store.database import Database, with_places
from corpus.store.predictions import Choice, attach_predictions
from corpus.store.store import Store
from corpus.threads import link_replies
from models.levels import UNSURE

SAMPLE = 10


@dataclass(frozen=True)
class Lane:
    name: str
    tone: Literal["red", "amber", "unsure", "green"]
    posts: int
    shown: int


def gather(
    db: Database,
    store: Store,
    choice: Choice,
    marks: pa.Table,
    since: datetime,
    communities: Sequence[str],
) -> None:
    """Make the table `facts`: all that the page needs to know of each post, but for its words.

    A post's `label` is the model's, and its `lane` is a moderator's correction of that, if any.
    """
    store.attach(db)
    attach_predictions(db, store, choice)
    link_replies(db)
    db.register("marks", with_places(marks))
    db.execute(
        f"""
        CREATE TABLE facts AS
        WITH answered AS (SELECT DISTINCT {KEY_SQL} FROM links WHERE is_answer),
        marked AS (
            SELECT places.source, places.kind, places.id,
                arg_max(label, place) FILTER (list_contains($levels, label)) AS corrected,
                arg_max(handled, place) AS handled
            FROM {joined_by_id("places", "marks")}
            GROUP BY ALL
        )
        SELECT {KEY_SQL}, author, community, created_at, scored_at, risk,
            scored_at >= $since AS recent,
            predicted.label, corrected, coalesce(corrected, predicted.label, $unsure) AS lane,
            coalesce(lower(handled) IN ('yes', 'true', 'y', 'x', '1'), false) AS handled,
            answered.id IS NOT NULL AS answered
        FROM current LEFT JOIN predicted USING ({KEY_SQL}) LEFT JOIN answered USING ({KEY_SQL})
            LEFT JOIN marked USING ({KEY_SQL})
        """,
        {"levels": choice.levels, "since": since, "unsure": UNSURE},
    )
    if communities:
        names = {name for (name,) in db.sql("SELECT DISTINCT community FROM facts").fetchall()}
        if not (wanted := wanted_communities(names - {None}, communities)):
            raise UsageError("The store has no post in the communities that --community names.")
        db.execute(
            "DELETE FROM facts WHERE NOT list_contains(?, coalesce(community, ''))", [[*wanted]]
        )


def urgent_levels(levels: list[str]) -> list[str]:
    """The top level. In a set that goes beyond red, as to crisis, red is urgent too."""
    return levels[levels.index("red") :] if "red" in levels[1:] else levels[-1:]


def lanes(db: Database, levels: list[str], limit: int, today: date) -> list[Lane]:
    """From the most urgent. Also makes the table `wanted`, of the posts that the page shows."""
    lowest, urgent = levels[0], urgent_levels(levels)
    db.execute(
        "CREATE TABLE queue AS FROM facts "
        "WHERE NOT handled AND (recent OR NOT answered AND "
        # A post that waits for its label may be a red one.
        "(list_contains(?, lane) OR coalesce(corrected, label) IS NULL))",
        [urgent],
    )
    # The sample stays the same all day, so that writing the page again hides nothing.
    db.execute(
        f"""
        CREATE TABLE wanted AS
        SELECT {KEY_SQL}, lane, label AS called, corrected, risk, answered, recent FROM queue
        QUALIFY row_number() OVER (
            PARTITION BY lane
            ORDER BY if(lane = $lowest, md5(concat({KEY_SQL}, $today)), ''),
                answered, recent DESC, risk DESC NULLS FIRST, {KEY_SQL}
        ) <= if(lane = $lowest, {SAMPLE}, $limit)
        """,
        {"lowest": lowest, "today": str(today), "limit": limit},
    )
    posts, shown = (
        dict(db.sql(f"SELECT lane, count(*) FROM {table} GROUP BY 1").fetchall())
        for table in ("queue", "wanted")
    )
    tones: dict[str, Literal["red", "amber", "unsure", "green"]] = {
        **{level: "red" if level in urgent else "amber" for level in reversed(levels[1:])},
        UNSURE: "unsure",
        lowest: "green",
    }
    return [
        Lane(name, tone, posts.get(name, 0), shown.get(name, 0)) for name, tone in tones.items()
    ]
