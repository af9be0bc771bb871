"""Decide what a post becomes when rows with its key arrive."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from corpus.schema import FEATURES, KEY, POST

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
    stored: Row | None, arrivals: Iterable[Row], reject: Callable[[Row, str], None]
) -> Row | None:
    """The row to append, if the post changed. It has no `windows` if its text needs scoring.

    Arrivals come in the order in which they were read, each with its `digest` and its `file`.
    """
    current, texts = stored, dict[str, str]()
    for row in arrivals:
        clash = _clash(current, row) if current else None
        # Without a time, nothing shows that two texts in one file are one post.
        undated = not (row["created_at"] or row["edited_at"])
        if not clash and undated and texts.setdefault(row["file"], row["digest"]) != row["digest"]:
            clash = _REPEATED_ID
        if clash:
            reject(row, clash)
        else:
            current = _merged(current, row) if current else row | {"earlier": []}
    if current is None or current == stored:
        return None
    return current | {"revision": stored["revision"] + 1 if stored else 1}


def _clash(current: Row, row: Row) -> str | None:
    """Why the row cannot be this post."""
    dated = current["created_at"] and row["created_at"]
    if dated and abs(current["created_at"] - row["created_at"]) >= _SAME_TIME:
        return _OTHER_POST.format("creation time")
    # The same words at the same time are the same post, by an author who has changed their name.
    renamed = dated and row["digest"] in (current["digest"], *current["earlier"])
    if current["author"] and row["author"] not in (None, current["author"]) and not renamed:
        return _OTHER_POST.format("author")
    return None


def _merged(current: Row, row: Row) -> Row:
    known, edited = current["edited_at"], row["edited_at"]
    # The removal of a body is no edit: what the author wrote still counts.
    removed = row["text"] is None and row["title"] == current["title"]
    if row["digest"] == current["digest"] or removed:
        outdated = known and edited and edited < known
        return current if outdated else _with_details(current, row)
    if known == edited:
        wins = row["digest"] not in current["earlier"]
    else:
        wins = known is None or (edited is not None and edited > known)
    if not wins:
        return current
    earlier = sorted({*current["earlier"], current["digest"]} - {row["digest"]})
    text = {name: row[name] for name in ("title", "text", "digest")}
    unscored = dict.fromkeys(FEATURES.names)
    return _with_details(current, row) | text | unscored | {"earlier": earlier}


def _with_details(current: Row, row: Row) -> Row:
    """What a row leaves empty keeps its value."""
    details = {name: row[name] for name in DETAILS if row[name] is not None}
    metadata = {name: value for name, value in row["metadata"].items() if value is not None}
    created_at = current["created_at"] or row["created_at"]
    return (
        current | details | {"created_at": created_at, "metadata": current["metadata"] | metadata}
    )
