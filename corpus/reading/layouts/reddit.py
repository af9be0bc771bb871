"""Reddit's submissions and comments, as its API and the dumps of it name their fields."""

import re
from typing import Any

from corpus.reading.layouts.table import pick
from corpus.reading.names import USUAL, match_columns, plain
from corpus.reading.records import Chunk, Columns, Layout, Reading, Record
from corpus.reading.values import unescape

_NAMES = {
    "id": ["id"],
    "author": ["author"],
    "community": ["subreddit"],
    "created_at": USUAL["created_at"],
    "edited_at": ["edited"],
    "thread": ["linkid"],
    "parent": ["parentid"],
    "title": ["title"],
    "link": ["permalink"],
    "label": USUAL["label"],
    "votes": ["score"],
    "replies": ["numcomments"],
    "selftext": ["selftext"],
    "body": ["body"],
}
# A line that starts with ">!" is the writer's own, hidden as a spoiler.
_QUOTED_LINE = re.compile(r"^ {0,3}>(?!!).*\n*", re.MULTILINE)
_SITE = "https://www.reddit.com"


def _matches(record: Record) -> bool:
    names = set(map(plain, record))
    is_reddit = names & {"subreddit", "subredditid", "linkid"} or {"selftext", "title"} <= names
    has_text = names & {"selftext", "body"} or (
        "title" in names and names.isdisjoint(USUAL["text"]) and "createdutc" in names
    )
    return bool("id" in names and is_reddit and has_text)


def _columns(chunk: Chunk, reading: Reading) -> Columns:
    present = set().union(*chunk.records) | set(reading.mapping.values())
    reading.mapping = match_columns(sorted(present), reading, _NAMES)
    columns = pick(chunk, reading.mapping)
    nothing = [None] * len(chunk.records)
    ids, titles = _bare(columns.get("id", nothing)), columns.get("title", nothing)
    threads = _bare(columns.get("thread", nothing))
    selftexts, bodies = columns.pop("selftext", nothing), columns.pop("body", nothing)
    texts = columns.get("text") or [a or b for a, b in zip(selftexts, bodies, strict=True)]
    kinds = [
        "comment" if thread or not (title or selftext) else "submission"
        for thread, title, selftext in zip(threads, titles, selftexts, strict=True)
    ]
    links = columns.get("link", nothing)
    return columns | {
        "kind": kinds,
        "id": ids,
        # PRAW's CSV files spell a deleted account "None".
        "author": [None if name == "None" else name for name in columns.get("author", nothing)],
        "thread": [
            own if kind == "submission" else thread
            for own, kind, thread in zip(ids, kinds, threads, strict=True)
        ],
        "parent": _bare(columns.get("parent", nothing)),
        # Beside a comment, a title is the thread's: someone else's words.
        "title": [
            unescape(title) if title and not thread else None
            for title, thread in zip(titles, threads, strict=True)
        ],
        "text": [
            _own_words(text, kind) if type(text) is str and ("&" in text or ">" in text) else text
            for text, kind in zip(texts, kinds, strict=True)
        ],
        "link": [
            (_SITE + link if link[0] == "/" else link)
            if link and type(link) is str
            else f"{_SITE}/comments/{thread}/_/{own}"
            if thread
            else (f"{_SITE}/comments/{own}" if own and kind == "submission" else None)
            for link, thread, own, kind in zip(links, threads, ids, kinds, strict=True)
        ],
    }


def _bare(names: list[Any]) -> list[Any]:
    """Ids without the prefix that gives their kind, as in t3_abc."""
    return [name[3:] if type(name) is str and name[2:3] == "_" else name for name in names]


def _own_words(text: str, kind: str) -> str:
    plain_text: str = unescape(text)
    return _QUOTED_LINE.sub("", plain_text) if kind == "comment" else plain_text


LAYOUT = Layout("Reddit", "reddit", _matches, _columns)
