"""Find the examples that must stay on one side of a split: an author's, and copies of a text."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from harken.corpus.identity import SHORTEST_IN_FOLDS, SHORTEST_IN_OVERLAP, author_key, text_key
from harken.featurize.examples import Examples, Rows

Marks = list[list[int]]
"""For each example, the hashes of what it may share with another."""


def text_marks(examples: Examples, shortest: int = SHORTEST_IN_FOLDS) -> Marks:
    """Mark each example with those of its texts that have at least `shortest` letters or digits."""
    marks = []
    for titles, texts in zip(examples.each("title"), examples.each("text"), strict=True):
        keys = map(text_key, titles, texts)
        marks.append([_hash(key) for key in keys if len(key) >= shortest])
    return marks


def value_marks(name: str, values: Iterable[str | None]) -> Marks:
    """Mark each example with its value in the column `name`, if it has one."""
    return [[] if value is None else [_hash(f"{name}\0{value}")] for value in values]


def author_marks(examples: Examples) -> Marks:
    """Mark each example with its author, if it has one."""
    keys = (None if name is None else author_key(name) for name in examples.last("author"))
    return value_marks("author", keys)


def connect(*markings: Marks) -> Rows:
    """Number each example's group. Examples that share a mark, even through others, share one."""
    count = len(markings[0])
    # The graph has a node for each example, and after those a node for each mark.
    nodes: dict[int, int] = {}
    edges = [
        (row, nodes.setdefault(mark, count + len(nodes)))
        for marking in markings
        for row, marks in enumerate(marking)
        for mark in marks
    ]
    starts, ends = np.array(edges, np.intp).reshape(-1, 2).T
    size = count + len(nodes)
    graph = sparse.coo_matrix((np.ones(len(edges)), (starts, ends)), shape=(size, size))
    _, components = connected_components(graph, directed=False)
    groups: Rows = components[:count].astype(np.intp)
    return groups


@dataclass(frozen=True)
class Seen:
    """The hashes of the authors and texts that a model learned from."""

    authors: NDArray[np.int64]
    texts: NDArray[np.int64]

    @classmethod
    def of(cls, *learned: Examples) -> Self:
        """Hash the authors and texts of all these examples."""
        authors: Marks = []
        texts: Marks = []
        for examples in learned:
            authors += author_marks(examples)
            texts += text_marks(examples, SHORTEST_IN_OVERLAP)
        return cls(_distinct(authors), _distinct(texts))

    def has_author(self, examples: Examples) -> NDArray[np.bool_]:
        """Say of each example whether the model learned from its author."""
        # The models of Harken 0.1.0 hold hashes of the names as they were written.
        as_written = value_marks("author", examples.last("author"))
        return _among(author_marks(examples), self.authors) | _among(as_written, self.authors)

    def has_text(self, examples: Examples) -> NDArray[np.bool_]:
        """Say of each example whether the model learned from one of its texts."""
        return _among(text_marks(examples, SHORTEST_IN_OVERLAP), self.texts)


def _distinct(marking: Marks) -> NDArray[np.int64]:
    return np.unique(np.fromiter(chain.from_iterable(marking), np.int64))


def _among(marking: Marks, hashes: NDArray[np.int64]) -> NDArray[np.bool_]:
    known = set(hashes.tolist())
    return np.array([not known.isdisjoint(marks) for marks in marking], bool)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)
