"""An example is what a model labels: a post, an author's posts, or a post in its timeline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from harken.corpus.schema import FEATURES, full_text
from harken.corpus.units import Unit
from harken.featurize.encodings import Encodings, Float32Array, mean_scores
from harken.featurize.part import Matrix
from harken.featurize.text.words import tokenize

Rows = NDArray[np.intp]
TextSource = Literal["post", "replies", "first reply", "post and replies"]
MOMENTS = "moments"
"""The column that has a moments model's probabilities, if one was given."""
_MOMENT_LABELS = ["is", "ie"]
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Examples:
    """Examples over a table of posts.

    An example is the rows `start:stop` of `posts`. Its unit begins at the row `first`.
    """

    posts: pa.Table
    first: Rows
    start: Rows
    stop: Rows
    _tokens: dict[TextSource, list[list[str]]] = field(default_factory=dict, init=False, repr=False)
    _narrowed: dict[object, "Examples | None"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, posts: pa.Table, unit: Unit) -> Self:
        """Make examples from posts that are in the order of their units."""
        rows = np.arange(posts.num_rows)
        if unit == "post":
            return cls(posts, first=rows, start=rows, stop=rows + 1)
        stops = pc.run_end_encode(posts["unit"].combine_chunks()).run_ends.to_numpy().astype(int)
        firsts = np.r_[0, stops[:-1]]
        if unit == "timeline":
            return cls(posts, first=firsts.repeat(stops - firsts), start=rows, stop=rows + 1)
        return cls(posts, first=firsts, start=firsts, stop=stops)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Rows | slice) -> Self:
        return type(self)(self.posts, self.first[rows], self.start[rows], self.stop[rows])

    def last(self, column: str) -> list[Any]:
        """List a column's value for the last post of each example."""
        values: list[Any] = self.posts[column].take(self.stop - 1).to_pylist()
        return values

    def each(self, column: str) -> list[list[Any]]:
        """List a column's values for all the posts of each example."""
        values = self.posts[column].take(self.rows).to_pylist()
        return [values[start:stop] for start, stop in pairwise(self.bounds)]

    @cached_property
    def replies(self) -> list[list[str]]:
        """The replies to each example's posts."""
        return [
            [reply for replies in by_post for reply in replies or []]
            for by_post in self.each("replies")
        ]

    def texts(self, text: TextSource = "post") -> list[str]:
        """Join each example's posts, or their replies, into one text."""
        if text == "replies":
            return ["\n\n".join(replies) for replies in self.replies]
        if text == "first reply":
            return [replies[0] if replies else "" for replies in self.replies]
        pairs = zip(self.each("title"), self.each("text"), strict=True)
        parts = [list(map(full_text, titles, texts)) for titles, texts in pairs]
        if text == "post and replies":
            parts = [posts + replies for posts, replies in zip(parts, self.replies, strict=True)]
        return ["\n\n".join(texts) for texts in parts]

    def tokens(self, text: TextSource = "post") -> list[list[str]]:
        """Tokenise each example's text, only once however many blocks read it."""
        if text not in self._tokens:
            self._tokens[text] = tokenize(self.texts(text))
        return self._tokens[text]

    @cached_property
    def features(self) -> Encodings:
        """The encoder's output, with all of an example's windows together."""
        by_post = Encodings.from_arrow(self.posts.select(FEATURES.names).take(self.rows))
        counts = np.add.reduceat(by_post.counts, self.bounds[:-1])
        return Encodings(counts, by_post.spans, by_post.scores, by_post.embeddings)

    def passages(self) -> list[str]:
        """List the text of each window of `features`."""
        passages = []
        for post in self.posts.select(["title", "text", "windows"]).take(self.rows).to_pylist():
            text = full_text(post["title"], post["text"])
            passages += [text[window["start"] : window["end"]] for window in post["windows"]]
        return passages

    def by_window(self) -> "Examples":
        """Make an example of each window of `features`, with the details of its whole post."""
        features = self.features
        counts = pc.list_value_length(self.posts["windows"]).to_numpy()
        texts = self.passages()
        spans = features.spans - features.spans[:, :1] * np.array([1, 1, 0], np.int32)
        alone = Encodings(np.ones(len(texts), np.intp), spans, features.scores, features.embeddings)
        details = self.posts.select(["created_at", "metadata", "replies"])
        details = details.take(self.rows.repeat(counts[self.rows]))
        columns = [pa.nulls(len(texts), pa.string()), texts, *details.columns]
        names = ["title", "text", *details.column_names, *FEATURES.names]
        return self.of(pa.table([*columns, *alone.to_arrow().columns], names=names), "post")

    def narrowed(self, days: int | None, to_moments: bool) -> "Examples":
        """Keep each author's posts of the `days` up to their last, and then only their moments.

        The second step needs `to_moments`, and spares an author who has no moments.
        """
        key = (days, to_moments)
        if key not in self._narrowed:
            keep = self._within(days)
            if to_moments:
                keep = self._moments_among(keep)
            bounds = np.r_[0, keep.cumsum()][self.bounds]
            posts = self.posts.take(self.rows[keep])
            fewer = Examples(posts, first=bounds[:-1], start=bounds[:-1], stop=bounds[1:])
            self._narrowed[key] = None if keep.all() else fewer
        return self._narrowed[key] or self

    def _within(self, days: int | None) -> NDArray[np.bool_]:
        if days is None:
            return np.ones(len(self.rows), bool)
        times = self.posts["created_at"].take(self.rows).cast(pa.int64()).to_numpy()
        last = np.fmax.reduceat(times, self.bounds[:-1]).repeat(self.sizes)
        too_old: NDArray[np.bool_] = times < last - days * _MICROSECONDS_A_DAY
        return ~too_old  # A post without a time is never too old.

    def _moments_among(self, keep: NDArray[np.bool_]) -> NDArray[np.bool_]:
        labels = self.posts["label"].take(self.rows)
        moments = keep & pc.is_in(labels, pa.array(_MOMENT_LABELS)).to_numpy()
        has_moments = np.logical_or.reduceat(moments, self.bounds[:-1]).repeat(self.sizes)
        return np.where(has_moments, moments, keep)

    @property
    def post_scores(self) -> Float32Array:
        """The mean affect scores of each of `rows`."""
        return mean_scores(self.posts.select(["windows", "scores"]).take(self.rows))

    def past(
        self, posts: int, of: Callable[["Examples"], Matrix] = lambda past: past.post_scores
    ) -> Matrix:
        """Stack the values of that many earlier posts, or NaN for none, and the example's own.

        The values are the affect scores, unless `of` computes others.
        """
        rows = self.start[:, None] + np.arange(-posts, 1)
        wanted, places = np.unique(rows.clip(0), return_inverse=True)
        values = of(Examples(self.posts, first=wanted, start=wanted, stop=wanted + 1))[places]
        values[rows < self.first[:, None]] = np.nan
        return values

    @property
    def sizes(self) -> Rows:
        """Each example's number of posts."""
        return self.stop - self.start

    @property
    def bounds(self) -> Rows:
        """The place where each example begins among `rows`, and where the last ends."""
        bounds: Rows = np.r_[0, self.sizes.cumsum()]
        return bounds

    @property
    def rows(self) -> Rows:
        """The row numbers in `posts`, example after example."""
        bounds = self.bounds
        rows: Rows = np.arange(bounds[-1]) + (self.start - bounds[:-1]).repeat(self.sizes)
        return rows
