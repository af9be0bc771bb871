"""Put the decisions in files of labels in the order in which they were made."""

from typing import Literal

import pyarrow as pa

from harken.corpus.io.database import Database, count_of, with_places
from harken.corpus.io.sql import arrow_view, new_table


def attach_decisions(db: Database, labels: pa.Table, field: Literal["label", "handled"]) -> str:
    """Make a table of the decisions about one field. The highest `place` is the newest.

    A decision with a time is newer than one without. Those without are in the order of their
    files, except that a download repeats all of a browser's marks, and a repeat is nothing new.
    """
    rows = arrow_view(db, "label_rows", with_places(labels))
    query = f"""
        SELECT * EXCLUDE (place, first_place),
            row_number() OVER (ORDER BY decided_at NULLS FIRST, first_place, place) AS place
        FROM (
            SELECT *, {field}_decided_at AS decided_at,
                if(is_untimed_download, min(place) OVER repeats, place) AS first_place
            FROM {rows}
            WHERE {field} IS NOT NULL OR {field}_decided_at IS NOT NULL
            WINDOW repeats AS (
                PARTITION BY source, kind, id, text_mark, {field}, is_untimed_download
            )
        )
    """
    return new_table(db, "decisions", query)


def overruled_notes(db: Database, matched: str) -> list[str]:
    """Say how many hand-made labels lost to another only because they have no time.

    `matched` is a query for decisions about labels, each with the `subject` that it is about.
    """
    query = f"""
        SELECT count(*) FROM (
            SELECT arg_max_null(label, place) AS newest,
                arg_max(label, place) FILTER (decided_at IS NULL AND NOT is_untimed_download)
                    AS hand_made
            FROM ({matched}) GROUP BY subject HAVING count(decided_at) > 0
        )
        WHERE hand_made IS NOT NULL AND hand_made IS DISTINCT FROM newest
    """
    count = count_of(db, query)
    note = (
        f"{count:,} labels with no time gave way to decisions that have one. "
        "If they are newer, give their file a label_decided_at column"
    )
    return [note] if count else []
