"""Read the layouts of the CLPsych shared tasks of 2016, 2021 and 2022."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from harken.corpus.errors import UsageError
from harken.corpus.reading.containers.xml_document import ROOT
from harken.corpus.reading.inputs import InputFile
from harken.corpus.reading.layouts import table
from harken.corpus.reading.layouts.html_body import read_body
from harken.corpus.reading.layouts.nested import by_record, guarded
from harken.corpus.reading.records import Chunk, Columns, Layout, Reading, Record
from harken.corpus.reading.streams import opened
from harken.corpus.reading.values import unescape

_TIMELINE_COLUMNS = {"postid", "date", "title", "content"}


def _message(record: Record, reading: Reading) -> Iterator[Record]:
    """Yield the one post of a 2016 file."""
    message = record[ROOT].find("message")
    if message is None:  # The forum's answer for a deleted post, or an author's profile.
        yield {"skip": "system notice"}
        return
    post_id = message.findtext("id").strip()
    subject = message.findtext("subject") or ""
    labels = reading.file.beside("labels.tsv")
    yield read_body(message.findtext("body")) | {
        "id": post_id,
        "author": _reference(message, "author"),
        "community": _reference(message, "board"),
        "created_at": message.findtext("post_time"),
        "edited_at": message.findtext("last_edit_time"),
        "thread": _reference(message, "thread"),
        "parent": _reference(message, "parent"),
        # A reply's subject repeats the words of whoever began the thread.
        "title": None if subject.startswith("Re:") else subject,
        "label": _labels(labels).get(post_id) if labels else None,
        "votes": message.findtext("kudos/count"),
    }


def _reference(message: Element, tag: str) -> str | None:
    """Return the id that ends the address in this tag's `href`."""
    element = message.find(tag)
    return None if element is None else element.get("href", "").rpartition("/")[2]


@lru_cache(maxsize=4)
def _labels(file: InputFile) -> dict[str, str]:
    rows = (line.split("\t") for line in _text(file).splitlines())
    return {row[0].strip(): row[1] for row in rows if len(row) > 1}


def _tweets(record: Record, reading: Reading) -> Iterator[Record]:
    """Yield the tweets of one author of 2021."""
    return (guarded(_tweet, tweet, record["id"]) for tweet in record["tweets"])


def _tweet(tweet: Record, author: str) -> Record:
    return {
        "kind": "tweet",
        "id": tweet.get("id"),
        "author": author,
        "created_at": tweet.get("created_at"),
        "text": unescape(tweet["text"]),
    }


def _is_author(record: Record) -> bool:
    return "id" in record and isinstance(record.get("tweets"), list)


def _timeline(chunk: Chunk, reading: Reading) -> Columns:
    """Read a timeline of 2022, which is named by its file."""
    columns = table.LAYOUT.columns(chunk, reading)
    count = len(columns["line"])
    timeline = PurePosixPath(reading.file.path).name.partition(".")[0]
    owners: dict[str, tuple[str, str | None]] = {}
    for name in ("train_users.json", "test_users.json"):
        file = reading.file.beside(name)
        if file:
            owners = _owners(file) | owners
    author, risk = owners.get(timeline, (None, None))
    defaults = {
        "timeline": [timeline] * count,
        "author": [author] * count,
        "author_label": [None if risk == "N/A" else risk] * count,
    }
    labels = ["O" if label == "0" else label for label in columns.get("label", [None] * count)]
    return defaults | columns | {"label": labels}


def _is_timeline(record: Record) -> bool:
    has_columns = record.keys() - {"label", ""} == _TIMELINE_COLUMNS
    return has_columns and record.get("label", "0") in ("0", "IS", "IE")


@lru_cache(maxsize=4)
def _owners(file: InputFile) -> dict[str, tuple[str, str | None]]:
    """Map each timeline to its author, and that author's level of risk."""
    try:
        return {
            str(timeline): (author, entry.get("risk_level"))
            for author, entry in json.loads(_text(file)).items()
            for timeline in entry["timelines"]
        }
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UsageError(f"{file.name} must map each author to their timelines.") from None


def _text(file: InputFile) -> str:
    with opened(file) as stream:
        return stream.text(stream.encoding()).read()


LAYOUTS = (
    Layout(
        name="CLPsych 2016",
        source="clpsych2016",
        matches=lambda record: ROOT in record,
        columns=by_record(_message),
    ),
    Layout(
        name="CLPsych 2021",
        source="clpsych2021",
        matches=_is_author,
        columns=by_record(_tweets, label="author_label"),
    ),
    Layout(
        name="CLPsych 2022",
        source="clpsych2022",
        matches=_is_timeline,
        columns=_timeline,
        container="TSV",
    ),
)
