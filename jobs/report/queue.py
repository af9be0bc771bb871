"""Choose the posts that the page shows, from the table `facts`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database, count_of
from harken.corpus.reading.filters import wanted_communities
from harken.corpus.schema import KEY_SQL
from harken.jobs.report.facts import urgent_levels
from harken.models.levels import UNSURE

SAMPLE = 10
# Just under a day, so that the run of the night before is no part of it.
_NIGHT = "INTERVAL 23 HOURS"
# A post that arrives later than this after it was written is from an archive or a late export.
_FRESH = "INTERVAL 2 DAYS"


@dataclass(frozen=True)
class Lane:
    name: str
    tone: Literal["red", "amber", "unsure", "green"]
    posts: int
    shown: int


def narrow(db: Database, communities: Sequence[str], levels: list[str]) -> int:
    """Keep only these communities' posts, if any are named. Count the open red posts left out."""
    if not communities:
        return 0
    names = {name for (name,) in db.sql("SELECT DISTINCT community FROM facts").fetchall()}
    wanted = list(wanted_communities(names - {None}, communities))
    if not wanted:
        raise UsageError("The store has no post in the communities that --community names.")
    elsewhere = "FROM facts WHERE coalesce(community, '') NOT IN ?"
    left_out = count_of(
        db,
        f"SELECT count(*) {elsewhere} AND NOT handled AND lane IN ?",
        [wanted, urgent_levels(levels)],
    )
    db.execute(f"DELETE {elsewhere}", [wanted])
    return left_out


def lanes(db: Database, levels: list[str], limit: int, today: date) -> list[Lane]:
    """List the lanes from the most urgent, and make the table `wanted` of the posts they show.

    A lane that is cut keeps tonight's posts and then the highest risks. Posts that were raised by
    hand are never cut, and take no other post's place.
    """
    lowest = levels[0]
    urgent = urgent_levels(levels)
    db.execute(f"""
        CREATE TABLE queue AS
        SELECT *,
            recent AND scored_at > last_arrival - {_NIGHT} AS arrived_tonight,
            arrived_tonight AND coalesce(edited_by, created_at, scored_at) > scored_at - {_FRESH}
                AS written_tonight
        FROM facts, (SELECT max(scored_at) AS last_arrival FROM facts)
        WHERE NOT handled AND (recent OR held)
    """)
    # The sample stays the same all day, so that writing the page again hides nothing.
    db.execute(
        f"""
        CREATE TABLE wanted AS
        SELECT {KEY_SQL}, lane, uncorrected_lane, label AS called, corrected, raised, raised_above,
            was_higher, risk, answered, has_reply, recent,
            epoch_ms(label_decided_at) AS label_decided_at,
            epoch_ms(handled_decided_at) AS handled_decided_at
        FROM queue
        QUALIFY raised OR row_number() OVER (
            PARTITION BY lane, raised
            ORDER BY if(lane = $lowest, md5(concat({KEY_SQL}, $today)), ''),
                written_tonight DESC, arrived_tonight DESC, risk DESC NULLS FIRST, {KEY_SQL}
        ) <= if(lane = $lowest, {SAMPLE}, $limit)
        """,
        {"lowest": lowest, "today": str(today), "limit": limit},
    )
    posts = _lane_sizes(db, "queue")
    shown = _lane_sizes(db, "wanted")
    tones: dict[str, Literal["red", "amber", "unsure", "green"]] = {
        **{level: "red" if level in urgent else "amber" for level in reversed(levels[1:])},
        UNSURE: "unsure",
        lowest: "green",
    }
    return [
        Lane(name, tone, posts.get(name, 0), shown.get(name, 0)) for name, tone in tones.items()
    ]


def _lane_sizes(db: Database, table: str) -> dict[str, int]:
    return dict(db.sql(f"SELECT lane, count(*) FROM {table} GROUP BY lane").fetchall())
