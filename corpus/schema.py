"""The one Arrow schema of a post, and the columns that the store adds to it."""

from collections.abc import Iterable

import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")

METADATA = pa.struct(
    [
        ("votes", pa.int64()),
        ("replies", pa.int64()),
        ("shares", pa.int64()),
        ("followers", pa.int64()),
        ("following", pa.int64()),
        ("default_profile", pa.bool_()),
        ("default_image", pa.bool_()),
        ("profile_url", pa.bool_()),
        ("retweeted", pa.bool_()),
        ("favorited", pa.bool_()),
        ("truncated", pa.bool_()),
        ("author_label", pa.string()),
    ]
)

POST = pa.schema(
    [
        ("source", pa.string()),
        ("kind", pa.string()),
        ("id", pa.string()),
        ("author", pa.string()),
        ("community", pa.string()),
        ("created_at", TIME),
        ("edited_at", TIME),
        ("timeline", pa.string()),
        ("position", pa.int64()),
        ("thread", pa.string()),
        ("parent", pa.string()),
        ("title", pa.string()),
        ("text", pa.string()),
        ("link", pa.string()),
        ("label", pa.string()),
        ("metadata", METADATA),
    ]
)
KEY = ("source", "kind", "id")
"""The columns that together identify a post."""
KEY_SQL = ", ".join(KEY)

WINDOW = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("tokens", pa.int32())])

FEATURES = pa.schema(
    [
        ("windows", pa.list_(WINDOW)),
        ("scores", pa.list_(pa.list_(pa.float32()))),
        # Little-endian float16, window after window: Delta has no such type.
        ("embeddings", pa.binary()),
    ]
)


DIGEST = "md5(concat(title, chr(0), text))"
"""A text's fingerprint, in SQL."""


_LARGE_TYPES = {
    "title": pa.large_string(),
    "text": pa.large_string(),
    "embeddings": pa.large_binary(),
    "replies": pa.list_(pa.large_string()),
}


def in_memory(tables: Iterable[pa.Table]) -> pa.Table:
    """Join tables of posts into one that can be sorted and indexed at any size.

    Arrow's usual strings and bytes end at 2 GiB to a column.
    """
    parts = []
    for table in tables:
        fields = [
            field.with_type(_LARGE_TYPES.get(field.name, field.type)) for field in table.schema
        ]
        parts.append(table.cast(pa.schema(fields)))
    return pa.concat_tables(parts).combine_chunks()


def full_text(title: str | None, text: str | None) -> str:
    """Join a title and a text into what is scored. Window offsets count its characters."""
    return "\n\n".join(part for part in (title, text) if part)


def texts_of(posts: pa.Table) -> list[str]:
    """Return the `full_text` of each post."""
    return list(map(full_text, posts["title"].to_pylist(), posts["text"].to_pylist()))
