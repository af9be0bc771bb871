"""Which examples must stay on one side of a split: an author's, and copies of a long text."""

import hashlib
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from harken.corpus.schema import full_text
from harken.featurize.examples import Examples, Rows

LONG = 50
"""In letters and digits. Shorter texts, such as "thank you", recur without being copies."""
_TELLING = 20
_NOT_LETTERS = re.compile(r"[\W_]+")
Marks = list[list[int]]
"""For each example, the hashes of what it may share with another."""


def text_marks(examples: Examples, shortest: int = LONG) -> Marks:
    """Case, spaces and punctuation make no difference."""
    posts = map(zip, examples.each("title"), examples.each("text"))
    bare = ((_NOT_LETTERS.sub("", full_text(*post).casefold()) for post in own) for own in posts)
    return [[_hash(text) for text in texts if len(text) >= shortest] for texts in bare]


def value_marks(name: str, values: Iterable[str | None]) -> Marks:
    return [[] if value is None else [_hash(f"{name}\0{value}")] for value in values]


def author_marks(examples: Examples) -> Marks:
    """Mark each example with its author. Reddit, Twitter and Discourse ignore a name's case."""
    return value_marks("author", (name and name.casefold() for name in examples.last("author")))


def connect(*markings: Marks) -> Rows:
    """Each example's group. Examples that share a mark, even through others, share a group."""
    count, places = len(markings[0]), dict[Hashable, int]()
    edges = [
        (row, count + places.setdefault(mark, len(places)))
        for marks in markings
        for row, own in enumerate(marks)
        for mark in own
    ]
    ends, size = np.array(edges, np.intp).reshape(-1, 2).T, count + len(places)
    graph = sparse.coo_matrix((np.ones(len(edges)), tuple(ends)), (size, size))
    groups: Rows = connected_components(graph, directed=False)[1][:count].astype(np.intp)
    return groups


@dataclass(frozen=True)
class Seen:
    """The hashes of the authors and texts that a model learned from."""

    authors: NDArray[np.int64]
    texts: NDArray[np.int64]

    @classmethod
    def of(cls, *learned: Examples) -> Self:
        authors = [marks for examples in learned for marks in author_marks(examples)]
        texts = [marks for examples in learned for marks in text_marks(examples, _TELLING)]
        return cls(_distinct(authors), _distinct(texts))

    def has_author(self, examples: Examples) -> NDArray[np.bool_]:
        known = self.authors.tolist()
        # The models of Harken 0.1.0 hold hashes of the names as they were written.
        as_written = value_marks("author", examples.last("author"))
        return _among(author_marks(examples), known) | _among(as_written, known)

    def has_text(self, examples: Examples) -> NDArray[np.bool_]:
        return _among(text_marks(examples, _TELLING), self.texts.tolist())


def _distinct(marks: Marks) -> NDArray[np.int64]:
    return np.unique(np.array([mark for own in marks for mark in own], np.int64))


def _among(marks: Marks, known: Sequence[int]) -> NDArray[np.bool_]:
    wanted = set(known)
    return np.array([not wanted.isdisjoint(own) for own in marks], bool)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)
