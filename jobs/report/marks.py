"""Work out what moderators have decided about each wording of each post."""

from dataclasses import dataclass

import pyarrow as pa

from harken.corpus.decisions import attach_decisions, overruled_notes
from harken.corpus.io.database import Database
from harken.corpus.io.sql import new_table
from harken.corpus.reading.label_files import joined_by_id
from harken.corpus.schema import KEY_SQL
from harken.corpus.store.store import StoredPosts
from harken.models.levels import UNSURE

_WORDING = f"{KEY_SQL}, digest"
_SAYS_HANDLED = "coalesce(lower(handled) IN ('yes', 'true', 'y', 'x', '1'), false)"


@dataclass(frozen=True)
class SettledMarks:
    """The decisions that stand, and what the page says about them."""

    wordings: str
    """The table of every wording of every post, with its decisions."""
    label_times: list[int]
    """When the labels were decided, so that the page can tell which of its own were given."""
    notices: list[str]


def settle_marks(
    db: Database,
    posts: StoredPosts,
    marks: pa.Table,
    *,
    levels: list[str],
    first_urgent: str,
    known_levels: list[str],
) -> SettledMarks:
    """Choose the decisions that stand for each wording.

    `known_levels` are those of every model that the store has used. Other labels say nothing.
    """
    query = f"SELECT {_WORDING}, max(revision) AS revision FROM {posts.revisions} GROUP BY ALL"
    texts = new_table(db, "texts", query)
    labels = attach_decisions(db, marks, "label")
    db.execute(f"DELETE FROM {labels} WHERE label NOT IN ?", [[*known_levels, UNSURE]])
    matched_labels = _match(
        db,
        texts,
        labels,
        value=f"nullif(label, '{UNSURE}')",
        # An undo may leave the post in any lane, so only an urgent level is surely safer.
        urgency="coalesce(list_position($levels, label), list_position($levels, $urgent) - 0.5)",
        values={"levels": levels, "urgent": first_urgent},
    )
    handlings = attach_decisions(db, marks, "handled")
    matched_handlings = _match(
        db, texts, handlings, value=_SAYS_HANDLED, urgency=f"(NOT {_SAYS_HANDLED})::INT"
    )
    wordings = new_table(
        db,
        "wordings",
        f"""
        SELECT {_WORDING}, revision,
            level.value AS marked, level.decided_at AS label_decided_at,
            coalesce(handling.value, false) AS handled, handling.decided_at AS handled_decided_at,
            coalesce(level.in_doubt OR handling.in_doubt, false) AS in_doubt
        FROM {texts} LEFT JOIN ({_standing(matched_labels)}) AS level USING ({_WORDING})
            LEFT JOIN ({_standing(matched_handlings)}) AS handling USING ({_WORDING})
        """,
    )
    notes = overruled_notes(db, f"SELECT ({KEY_SQL}) AS subject, * FROM {matched_labels}")
    return SettledMarks(wordings, _decision_times(db, labels), [f"{note}." for note in notes])


def _match(
    db: Database,
    texts: str,
    decisions: str,
    *,
    value: str,
    urgency: str,
    values: dict[str, object] | None = None,
) -> str:
    """Make a table of the decisions, each beside the wording that it is about."""
    query = f"""
        SELECT {texts}.source, {texts}.kind, {texts}.id, digest, label, place, decided_at,
            is_untimed_download, downloaded_at, {value} AS value, {urgency} AS urgency
        FROM {joined_by_id(texts, decisions)}
    """
    return new_table(db, "matched", query, values)


def _standing(matched: str) -> str:
    """Choose, in SQL, the newest decision about each wording.

    A download with no times may hold a newer one. Where it may, the more urgent of the two stands.
    """
    return f"""
        SELECT {_WORDING}, mark.value, coalesce(mark.decided_at, mark.downloaded_at) AS decided_at,
            mark.place <> newest.place AS in_doubt
        FROM {matched} AS mark JOIN (
            FROM {matched} QUALIFY place = max(place) OVER (PARTITION BY {_WORDING})
        ) AS newest USING ({_WORDING})
        WHERE mark.place = newest.place OR (
            mark.is_untimed_download AND mark.value IS NOT NULL AND mark.urgency > newest.urgency
            AND (newest.is_untimed_download OR mark.downloaded_at > newest.decided_at)
        )
        QUALIFY row_number() OVER (
            PARTITION BY {_WORDING} ORDER BY mark.urgency DESC, mark.place DESC
        ) = 1
    """


def _decision_times(db: Database, decisions: str) -> list[int]:
    query = f"SELECT DISTINCT epoch_ms(decided_at) FROM {decisions} WHERE decided_at IS NOT NULL"
    return sorted(time for (time,) in db.sql(query).fetchall())
