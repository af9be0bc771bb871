"""Decide what a post becomes when rows with its key arrive."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import datetime, time, timedelta
from typing import Any

from harken.corpus.schema import FEATURES, KEY, POST

Row = dict[str, Any]

DETAILS = tuple(name for name in POST.names if name not in (*KEY, "title", "text", "metadata"))
"""With the metadata, the fields that can change without the post being scored again."""
# Spreadsheets drop a time's seconds.
_SAME_TIME = timedelta(minutes=1)
_OTHER_POST = (
    "its id is that of a post with another {}; "
    "if it comes from another site, score its file with a --source of its own"
)
_REPEATED_ID = (
    "its id is that of another text in the same file; "
    "name the right column with --column id=NAME, or pass --column id= to derive ids"
)


def settle(
    stored: Row | None, arrivals: Iterable[Row], reject: Callable[[Row, str], None], now: datetime
) -> Row | None:
    """Merge the arrivals into the stored row, and return the row to append if the post changed.

    That row has no `windows` if its text needs scoring. It is `by_id_alone` if nothing but an id
    says that its text is an edit of the one before.
    Arrivals come in the order in which they were read, each with its `digest` and its `file`.
    """
    current = stored
    first_in_file: dict[str, Row] = {}
    for row in arrivals:
        first = first_in_file.setdefault(row["file"], row)
        clash = _clash(current, row) if current else None
        is_other_text = first["digest"] != row["digest"]
        if not clash and is_other_text and not (_is_edit(first) or _is_edit(row)):
            clash = _REPEATED_ID
        if clash:
            reject(row, clash)
        elif current:
            current = _merged(_noting_false_times(current, row, now), row)
        else:
            current = _noting_false_times(row | {"earlier": []}, row, now)
    if current is None or current == stored:
        return None
    return current | {"revision": stored["revision"] + 1 if stored else 1}


def _is_edit(row: Row) -> bool:
    """Say whether an edit time, or an author and a moment, ties the row to another text."""
    created = row["created_at"]
    return bool(row["edited_at"] or (row["author"] and created and created.time() != time.min))


def _clash(current: Row, row: Row) -> str | None:
    """Say why the row cannot be this post, if it cannot."""
    dated = current["created_at"] and row["created_at"]
    if dated and abs(current["created_at"] - row["created_at"]) >= _SAME_TIME:
        return _OTHER_POST.format("creation time")
    if current["author"] is None or row["author"] in (None, current["author"]):
        return None
    # Known words or a stated edit, at the same time, are by an author who has changed their name.
    known = {row["digest"], _author_mark(row)} & {current["digest"], *current["earlier"]}
    return None if dated and (known or row["edited_at"]) else _OTHER_POST.format("author")


def _author_mark(row: Row) -> str:
    return hashlib.md5(f"\1{row['author']}".encode(), usedforsecurity=False).hexdigest()


def _noting_false_times(current: Row, row: Row, now: datetime) -> Row:
    """Note in `earlier` each edit time that lies in the future.

    Such a time says nothing about the order of edits, and still says nothing once it has passed.
    """
    times = (current["edited_at"], row["edited_at"])
    marks = {_time_mark(edited_at) for edited_at in times if edited_at and edited_at > now}
    return current | {"earlier": sorted(marks.union(current["earlier"]))}


def _time_mark(edited_at: datetime) -> str:
    return hashlib.md5(f"\2{edited_at.timestamp()}".encode(), usedforsecurity=False).hexdigest()


def _edit_times(current: Row, row: Row) -> tuple[datetime | None, datetime | None]:
    """Give the two rows' edit times, or neither if one of them is false."""
    times = (current["edited_at"], row["edited_at"])
    if any(edited_at and _time_mark(edited_at) in current["earlier"] for edited_at in times):
        return None, None
    return times


def _merged(current: Row, row: Row) -> Row:
    """Merge an arrived row into the post. The later of their two texts stands."""
    known, edited = _edit_times(current, row)
    same_title = row["title"] == current["title"]
    # The removal of a body is no edit: what the author wrote counts, whichever is read first.
    if row["digest"] == current["digest"] or (same_title and row["text"] is None):
        outdated = known and edited and edited < known
        return current if outdated else _with_details(current, row)
    if same_title and current["text"] is None:
        wins = True
    elif known == edited:
        wins = row["digest"] not in current["earlier"]
    else:
        wins = known is None or (edited is not None and edited > known)
    if not wins:
        return current
    merged = _with_details(current, row)
    earlier = sorted({*merged["earlier"], current["digest"]} - {row["digest"]})
    merged |= dict.fromkeys(FEATURES.names)
    # A label was given to a text, and does not pass to another.
    merged |= {name: row[name] for name in ("title", "text", "digest", "label", "file", "line")}
    return merged | {
        "earlier": earlier,
        "by_id_alone": not (row["edited_at"] or row["author"] or row["created_at"]),
    }


def _with_details(current: Row, row: Row) -> Row:
    """Update the post's details from the row. What the row leaves empty keeps its value."""
    details = {name: row[name] for name in DETAILS if row[name] is not None}
    metadata = {name: value for name, value in row["metadata"].items() if value is not None}
    # An old export must not give an anonymised author their name back.
    if _author_mark(row) in current["earlier"]:
        del details["author"]
    elif current["author"] and row["author"] not in (None, current["author"]):
        details["earlier"] = sorted([*current["earlier"], _author_mark(current)])
    created_at = current["created_at"] or row["created_at"]
    return (
        current | details | {"created_at": created_at, "metadata": current["metadata"] | metadata}
    )
