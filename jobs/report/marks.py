"""What moderators have decided about each wording of each post."""

import pyarrow as pa

from harken.corpus.decisions import attach_decisions, overruled_notes
from harken.corpus.io.database import Database
from harken.corpus.reading.label_files import joined_by_id
from harken.corpus.schema import KEY_SQL
from harken.models.levels import UNSURE

_WORDING = f"{KEY_SQL}, digest"
_SAYS_HANDLED = "coalesce(lower(handled) IN ('yes', 'true', 'y', 'x', '1'), false)"


def settle_marks(
    db: Database, marks: pa.Table, levels: list[str], first_urgent: str, known_levels: list[str]
) -> list[str]:
    """Make the table `wordings`, with the decisions that stand for each, and return notices.

    `known_levels` are those of every model that the store has used. Other labels say nothing.
    """
    db.execute(f"""
        CREATE TABLE texts AS SELECT {_WORDING}, max(revision) AS revision FROM stored GROUP BY ALL
    """)
    attach_decisions(db, marks, "label", "labels")
    attach_decisions(db, marks, "handled", "handlings")
    db.execute("DELETE FROM labels WHERE label NOT IN ?", [[*known_levels, UNSURE]])
    _match(
        db,
        "labels",
        value=f"nullif(label, '{UNSURE}')",
        # An undo may leave the post in any lane, so only an urgent level is surely safer.
        urgency="coalesce(list_position($levels, label), list_position($levels, $urgent) - 0.5)",
        values={"levels": levels, "urgent": first_urgent},
    )
    _match(db, "handlings", value=_SAYS_HANDLED, urgency=f"(NOT {_SAYS_HANDLED})::INT", values={})
    db.execute(f"""
        CREATE TABLE wordings AS
        SELECT {_WORDING}, revision,
            level.value AS marked, level.decided_at AS label_decided_at,
            coalesce(handling.value, false) AS handled, handling.decided_at AS handled_decided_at,
            coalesce(level.in_doubt OR handling.in_doubt, false) AS in_doubt
        FROM texts LEFT JOIN ({_standing("matched_labels")}) AS level USING ({_WORDING})
            LEFT JOIN ({_standing("matched_handlings")}) AS handling USING ({_WORDING})
    """)
    matched = f"SELECT ({KEY_SQL}) AS subject, * FROM matched_labels"
    return [f"{note}." for note in overruled_notes(db, matched)]


def _match(
    db: Database, decisions: str, value: str, urgency: str, values: dict[str, object]
) -> None:
    """Join a table of decisions to the wordings that they are about."""
    db.execute(
        f"""
        CREATE TABLE matched_{decisions} AS
        SELECT texts.source, texts.kind, texts.id, digest, label, place, decided_at,
            is_untimed_download, downloaded_at, {value} AS value, {urgency} AS urgency
        FROM {joined_by_id("texts", decisions)}
        """,
        values,
    )


def _standing(matched: str) -> str:
    """Choose, in SQL, the newest decision about each wording.

    A download with no times may hold a newer one. Where it may, the more urgent of the two stands.
    """
    return f"""
        SELECT {_WORDING}, own.value, coalesce(own.decided_at, own.downloaded_at) AS decided_at,
            own.place <> newest.place AS in_doubt
        FROM {matched} AS own JOIN (
            FROM {matched} QUALIFY place = max(place) OVER (PARTITION BY {_WORDING})
        ) AS newest USING ({_WORDING})
        WHERE own.place = newest.place OR (
            own.is_untimed_download AND own.value IS NOT NULL AND own.urgency > newest.urgency
            AND (newest.is_untimed_download OR own.downloaded_at > newest.decided_at)
        )
        QUALIFY row_number() OVER (
            PARTITION BY {_WORDING} ORDER BY own.urgency DESC, own.place DESC
        ) = 1
    """


def times_of_labels(db: Database) -> list[int]:
    """List when the given labels were decided, so that the page can tell which of its own were."""
    query = "SELECT DISTINCT epoch_ms(decided_at) FROM labels WHERE decided_at IS NOT NULL"
    return sorted(time for (time,) in db.sql(query).fetchall())
