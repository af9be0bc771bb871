"""Read any table: a record is a post, and its columns are known by their names."""

import re
from typing import Any

from harken.corpus.reading.columns import (
    anchor_columns,
    extra_columns,
    match_columns,
    no_anchor_column,
    plain,
    recognised,
)
from harken.corpus.reading.records import Chunk, Columns, Layout, Reading, Record

REPLY_KEYS = ("comments", "replies", "children", "answers")
_CLOCK = re.compile(r"\d\d?([:.]\d\d| ?[ap]m)|\d{4}$", re.IGNORECASE)


def _columns(chunk: Chunk, reading: Reading) -> Columns:
    posts = Chunk()
    for line, record in zip(chunk.lines, chunk.records, strict=True):
        for post in _unwrapped(record, reading):
            posts.add(line, _flattened(post))
    if not posts.records:
        return {"line": []}
    chunk.broken += reject_nested_replies(posts)
    names = list(dict.fromkeys(name for record in posts.records for name in record))
    if "JSON" in reading.container:
        # JSON leaves out empty fields, so a column may be absent from a whole chunk.
        names += [name for name in reading.mapping.values() if name not in names]
    if not anchor_columns(names, reading):
        raise no_anchor_column(names, reading)
    reading.mapping = match_columns(names, reading)
    if "text" not in reading.mapping:
        raise no_anchor_column(names, reading)
    columns = posts.pick(reading.mapping | extra_columns(names, reading))
    clock = next((name for name in names if plain(name) == "time"), None)
    if clock and plain(reading.mapping.get("created_at", "")) == "date":
        columns["created_at"] = [
            _join_day_and_clock(day, record.get(clock))
            for day, record in zip(columns["created_at"], posts.records, strict=True)
        ]
    return columns


def reject_nested_replies(chunk: Chunk) -> list[tuple[int, str]]:
    """List the lines that hold replies inside a post, which would else be lost unseen."""
    columns = chunk.pick({name: name for name in REPLY_KEYS})
    return [
        (line, f"the replies inside {name} were not read; give each a record of its own")
        for name in REPLY_KEYS
        if any(columns[name])
        for line, value in zip(chunk.lines, columns[name], strict=True)
        if value and isinstance(value[0] if isinstance(value, list) else value, dict)
    ]


def _unwrapped(record: Record, reading: Reading) -> list[Record]:
    """Return the posts in an envelope such as {"posts": [...]}, or else the record itself."""
    lists = [value for value in record.values() if type(value) is list]
    if not lists:
        return [record]
    other_keys = [name for name, value in record.items() if type(value) is not list]
    # A server's answer often has a message too, but then neither an id nor an author.
    is_answer = "message" in other_keys and recognised(other_keys, reading) == 1
    if anchor_columns(other_keys, reading) and not is_answer:
        return [record]
    posts = [
        item
        for items in lists
        if all(isinstance(item, dict) for item in items)
        and any(anchor_columns(list(item), reading) for item in items)
        for item in items
    ]
    if posts:
        return posts
    is_envelope = "status" in other_keys if is_answer else not recognised(other_keys, reading)
    return [] if is_envelope and lists == [[]] else [record]


def _flattened(record: Record) -> Record:
    """Flatten one level of objects, so that {"user": {"name": ...}} is the column `user.name`."""
    if dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for name, value in record.items():
        if type(value) is dict and name not in REPLY_KEYS:
            flat |= {f"{name}.{key}": inner_value for key, inner_value in value.items()}
        elif value is not None:
            flat[name] = value
    return flat


def _join_day_and_clock(day: Any, clock: Any) -> Any:
    """Join a date and a time of day that stand in columns of their own."""
    is_clock = _CLOCK.match(str(clock).strip())
    day_alone = str(day).removesuffix(" 00:00:00")
    return f"{day_alone} {clock}" if day and is_clock and ":" not in day_alone else day


LAYOUT = Layout(name="table", source="table", matches=lambda _: True, columns=_columns)
