"""Read Reddit's submissions and comments, as its API and the dumps of it name their fields."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.reading.columns import (
    USUAL,
    anchor_columns,
    extra_columns,
    match_columns,
    only_column,
    plain,
)
from harken.corpus.reading.layouts.table import REPLY_KEYS, reject_nested_replies
from harken.corpus.reading.records import Chunk, Columns, Layout, Reading, Record
from harken.corpus.reading.strings import change_where, to_strings
from harken.corpus.reading.values import unescape

_API = {
    "id": "id",
    "author": "author",
    "community": "subreddit",
    "created_at": "created_utc",
    "edited_at": "edited",
    "thread": "link_id",
    "parent": "parent_id",
    "title": "title",
    "link": "permalink",
    "votes": "score",
    "replies": "num_comments",
    "selftext": "selftext",
    "body": "body",
}
# People who save the API's rows often rename these.
_NAMES = {field: [plain(key)] for field, key in _API.items()} | {
    "created_at": USUAL["created_at"],
    "author": USUAL["author"],
    "label": USUAL["label"],
}
# A line that starts with ">!" is the writer's own, hidden as a spoiler.
_QUOTED_LINE = re.compile(r"\n {0,3}>(?!!).*(?:\n(?=\n))*")
_SITE = "https://www.reddit.com"


def _matches(record: Record) -> bool:
    names = set(map(plain, record))
    is_reddit = names & {"subreddit", "subredditid", "linkid"} or {"selftext", "title"} <= names
    has_body = names & {"selftext", "body"}
    has_title_alone = {"title", "createdutc"} <= names and names.isdisjoint(USUAL["text"])
    return bool("id" in names and is_reddit and (has_body or has_title_alone))


def _columns(chunk: Chunk, reading: Reading) -> Columns:
    """Turn records into columns, in Arrow throughout because a dump has billions of rows."""
    names = sorted(chunk.names() | set(reading.mapping.values()))
    extra = extra_columns(names, reading)
    reading.mapping = match_columns(names, reading, _NAMES)
    if "text" not in reading.mapping:
        _refuse_other_texts(names, reading)
    usual = {*_API.values(), "label", *REPLY_KEYS, *reading.options.extra}
    reading.wanted = tuple(sorted({*usual, *reading.mapping.values(), *extra.values()}))
    chunk.broken += reject_nested_replies(chunk)
    columns = chunk.pick(reading.mapping | extra)
    problems: dict[int, str] = {}

    def strings(field: str) -> pa.Array:
        values = columns.pop(field, None)
        if values is None:
            return pa.nulls(len(chunk.lines), pa.string())
        return to_strings(values, lambda row, why: problems.setdefault(row, f"{field} {why}"))

    ids = _without_prefix(strings("id"))
    thread = _without_prefix(strings("thread"))
    parent = _without_prefix(strings("parent"))
    title = _null_if_empty(strings("title"))
    selftext = _null_if_empty(strings("selftext"))
    body = _null_if_empty(strings("body"))
    link = _null_if_empty(strings("link"))
    is_comment = pc.coalesce(thread, parent).is_valid()
    if plain(reading.mapping.get("text", "")) != "title":
        is_comment = pc.or_(is_comment, pc.coalesce(title, selftext).is_null())
    # Beside a comment, a title and a selftext are the thread's: someone else's words.
    if "text" in columns:
        text = strings("text")
    else:
        text = pc.coalesce(pc.if_else(is_comment, None, selftext), body)
    return columns | {
        "kind": pc.if_else(is_comment, "comment", "submission"),
        "id": ids,
        "thread": pc.if_else(is_comment, thread, ids),
        "parent": parent,
        "title": _unescaped(pc.if_else(is_comment, None, title)),
        "text": _own_words(text, is_comment),
        "link": _links(link, ids, thread, is_comment),
        "reject": [problems.get(row) for row in range(len(ids))] if problems else [],
    }


def _refuse_other_texts(names: list[str], reading: Reading) -> None:
    texts = anchor_columns(names, reading)
    if any(plain(name) not in ("selftext", "body") for name in texts):
        only_column(texts, "text", reading)


def _null_if_empty(strings: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(strings, ""), None, strings)


def _without_prefix(ids: pa.Array) -> pa.Array:
    """Remove the prefix that gives an id's kind, as in t3_abc."""
    raw = ids.view(pa.binary())
    prefixed = pc.equal(pc.binary_slice(raw, 2, 3), b"_")
    bare = pc.if_else(prefixed, pc.binary_replace_slice(raw, 0, 3, b""), raw)
    return _null_if_empty(bare.view(ids.type))


def _unescaped(texts: pa.Array) -> pa.Array:
    return change_where(texts, b"&", lambda _, text: unescape(text))


def _own_words(texts: pa.Array, is_comment: pa.Array) -> pa.Array:
    """Unescape the texts, and remove the lines that a comment quotes from someone else."""
    comments = is_comment.to_numpy(zero_copy_only=False)

    def without_quotes(row: int, text: str) -> str:
        text = unescape(text)
        return _QUOTED_LINE.sub("", f"\n{text}") if ">" in text and comments[row] else text

    return change_where(texts, b"&>", without_quotes)


def _links(given: pa.Array, ids: pa.Array, thread: pa.Array, is_comment: pa.Array) -> pa.Array:
    """Make the given links absolute, and build the missing ones from ids."""
    join = pc.binary_join_element_wise
    links = pc.if_else(pc.starts_with(given, "/"), join(_SITE, given, ""), given)
    if links.null_count < len(links) and is_comment.true_count:
        # A comment's link spells out the title of someone else's post, who may ask to be erased.
        bare = pc.replace_substring_regex(links, r"(/comments/\w+/)[^/]+/", r"\1_/")
        links = pc.if_else(is_comment, bare, links)
    if not links.null_count:
        return links
    path = pc.if_else(is_comment, join(thread, ids, "/_/"), ids)
    return pc.coalesce(links, join(f"{_SITE}/comments", path, "/"))


LAYOUT = Layout(name="Reddit", source="reddit", matches=_matches, columns=_columns)
