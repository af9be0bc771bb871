"""Cut the public posts into passages, and set dev and test passages aside by their source post.

The labels are keyed by a hash of a passage, so how passages are cut must never change.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from harken.corpus.identity import text_key

_WORDS = 45
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|\s*\n\s*")
# Shorter sentences, such as "I don't know what to do", recur without being copies.
_TELLING_LETTERS = 40
_FOR_FIGURES_ONLY = [
    "ltedi/train",
    "ltedi/test",
    "cssrs/posts",
    "cssrs/author_posts",
    "risk/human",
]


def key_of(passage: str) -> str:
    """Hash a passage into the key of its label."""
    return hashlib.sha256(passage.encode()).hexdigest()[:16]


def split_post(text: str) -> list[str]:
    """Cut a post into runs of whole sentences of up to 45 words. A longer sentence is cut too."""
    passages: list[list[str]] = []
    for sentence in _SENTENCE_END.split(text):
        words = sentence.split()
        for start in range(0, len(words), _WORDS):
            piece = words[start : start + _WORDS]
            if passages and len(passages[-1]) + len(piece) <= _WORDS:
                passages[-1] += piece
            else:
                passages.append(piece)
    return [" ".join(words) for words in passages]


def all_passages(data: Path) -> pd.DataFrame:
    """Give each different passage its `key`, `text`, `origin`, `community`, `post` and `split`.

    No passage comes from a post that shares a telling sentence with a set that is kept for figures.
    """
    posts = _posts(data)
    marks = posts.text.map(_marks)
    barred = _all_marks(_read(data, name).text for name in _FOR_FIGURES_ONLY)
    posts = posts[marks.map(barred.isdisjoint)].copy()

    posts["post"] = posts.text.map(lambda text: key_of(text_key(None, text)))
    # An account's tweets stay on one side together.
    posts["split"] = posts.author.fillna(posts.post).map(_split)
    # The passages that came labelled are learned from, and so their posts cannot be held out.
    learned = _all_marks([_read(data, "risk/passages").text])
    posts.loc[~marks.loc[posts.index].map(learned.isdisjoint), "split"] = "train"

    passages = posts.assign(text=posts.text.map(split_post)).explode("text").dropna(subset="text")
    passages["same"] = passages.text.map(lambda text: text_key(None, text))
    passages = passages[(passages.same != "") & ~passages.same.isin(learned | barred)]
    # A passage that several posts have goes to training if any of them does.
    passages = passages.sort_values("split", ascending=False, kind="stable").drop_duplicates("same")
    passages["key"] = passages.text.map(key_of)
    columns = ["key", "text", "origin", "community", "post", "split"]
    return passages[columns].sort_values("key").reset_index(drop=True)


def _posts(data: Path) -> pd.DataFrame:
    reddit = _read(data, "reddit/posts")
    reddit["text"] = reddit.title.fillna("") + "\n" + reddit.text.fillna("")
    parts = [_read(data, "risk/unlabelled"), reddit.assign(origin="reddit2013")]
    for name in ("goemotions", "tweet_sentiment", "tweet_emotion"):
        parts.append(_read(data, f"affect/{name}").query("split == 'train'").assign(origin=name))
    return pd.concat(parts, ignore_index=True)[["text", "origin", "community", "author"]]


def _read(data: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(data / f"{name}.parquet")


def _marks(text: str) -> set[str]:
    """Reduce a text to what shows a copy of it: itself, and each of its telling sentences."""
    sentences = (text_key(None, sentence) for sentence in _SENTENCE_END.split(text))
    return {text_key(None, text), *(key for key in sentences if len(key) >= _TELLING_LETTERS)}


def _all_marks(sets: Iterable[pd.Series]) -> set[str]:
    return {mark for texts in sets for text in texts.dropna() for mark in _marks(text)}


def _split(group: str) -> str:
    draw = int(key_of(group), 16) % 100
    if draw < 15:
        return "dev"
    return "test" if draw < 30 else "train"
