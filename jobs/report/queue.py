"""Choose the posts that the page shows, lane by lane."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from harken.corpus.errors import UsageError
from harken.corpus.io.database import Database
from harken.corpus.io.sql import count_rows, new_table
from harken.corpus.reading.filters import wanted_communities
from harken.corpus.schema import KEY_SQL
from harken.jobs.report.facts import urgent_levels
from harken.models.levels import UNSURE

SAMPLE = 10
# Just under a day, so that the run of the night before is no part of it.
_NIGHT = "INTERVAL 23 HOURS"
# A post that arrives later than this after it was written is from an archive or a late export.
_FRESH = "INTERVAL 2 DAYS"

Tone = Literal["red", "amber", "unsure", "green"]


@dataclass(frozen=True)
class Lane:
    """One level's part of the queue, with how many posts belong in it and how many it shows."""

    name: str
    tone: Tone
    posts: int
    shown: int


def narrow(db: Database, facts: str, communities: Sequence[str], levels: list[str]) -> int:
    """Delete the facts of posts outside any named communities, and count the open urgent ones."""
    if not communities:
        return 0
    names = {name for (name,) in db.sql(f"SELECT DISTINCT community FROM {facts}").fetchall()}
    wanted = list(wanted_communities(names - {None}, communities))
    if not wanted:
        raise UsageError("The store has no post in the communities that --community names.")
    elsewhere = f"{facts} WHERE coalesce(community, '') NOT IN ?"
    still_open = f"{elsewhere} AND NOT handled AND lane IN ?"
    left_out = count_rows(db, still_open, [wanted, urgent_levels(levels)])
    db.execute(f"DELETE FROM {elsewhere}", [wanted])
    return left_out


def fill_lanes(
    db: Database, facts: str, levels: list[str], limit: int, today: date
) -> tuple[list[Lane], str]:
    """List the lanes from the most urgent, and make a table of the posts that they show.

    A lane that is cut keeps tonight's posts and then the highest risks. Posts that were raised by
    hand are never cut, and take no other post's place.
    """
    queue = new_table(
        db,
        "queue",
        f"""
        SELECT *,
            recent AND scored_at > last_arrival - {_NIGHT} AS arrived_tonight,
            arrived_tonight AND coalesce(edited_by, created_at, scored_at) > scored_at - {_FRESH}
                AS written_tonight
        FROM {facts}, (SELECT max(scored_at) AS last_arrival FROM {facts})
        WHERE NOT handled AND (recent OR held)
        """,
    )
    # The sample stays the same all day, so that writing the page again hides nothing.
    shown = new_table(
        db,
        "shown",
        f"""
        SELECT {KEY_SQL}, lane, uncorrected_lane, label AS called, corrected, raised, raised_above,
            was_higher, risk, answered, has_reply, recent,
            epoch_ms(label_decided_at) AS label_decided_at,
            epoch_ms(handled_decided_at) AS handled_decided_at
        FROM {queue}
        QUALIFY raised OR row_number() OVER (
            PARTITION BY lane, raised
            ORDER BY if(lane = $lowest, md5(concat({KEY_SQL}, $today)), ''),
                written_tonight DESC, arrived_tonight DESC, risk DESC NULLS FIRST, {KEY_SQL}
        ) <= if(lane = $lowest, {SAMPLE}, $limit)
        """,
        {"lowest": levels[0], "today": str(today), "limit": limit},
    )
    sizes = _lane_sizes(db, queue)
    shown_sizes = _lane_sizes(db, shown)
    lanes = [
        Lane(name, tone, posts=sizes.get(name, 0), shown=shown_sizes.get(name, 0))
        for name, tone in _tones(levels).items()
    ]
    return lanes, shown


def _tones(levels: list[str]) -> dict[str, Tone]:
    """Give each lane its colour, from the most urgent."""
    urgent = urgent_levels(levels)
    tones: dict[str, Tone] = {
        level: "red" if level in urgent else "amber" for level in reversed(levels[1:])
    }
    tones[UNSURE] = "unsure"
    tones[levels[0]] = "green"
    return tones


def _lane_sizes(db: Database, table: str) -> dict[str, int]:
    return dict(db.sql(f"SELECT lane, count(*) FROM {table} GROUP BY lane").fetchall())
