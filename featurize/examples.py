"""What a model labels: a post, an author's posts, or a post with its timeline behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from harken.corpus.schema import FEATURES, full_text
from harken.corpus.units import Unit
from harken.featurize.encodings import Encodings, mean_scores
from harken.featurize.part import Matrix
from harken.featurize.text.words import tokenize

Rows = NDArray[np.intp]
TextSource = Literal["post", "replies", "first reply", "post and replies"]
MOMENTS = "moments"
"""The column that has a moments model's probabilities, if one was given."""
_MOMENT_LABELS = ["is", "ie"]
_DAY = 86_400e6


@dataclass(frozen=True)
class Examples:
    """An example is the rows `start:stop` of `posts`. Its unit begins at the row `first`."""

    posts: pa.Table
    first: Rows
    start: Rows
    stop: Rows
    _tokens: dict[TextSource, list[list[str]]] = field(default_factory=dict, init=False, repr=False)
    _narrowed: dict[object, "Examples | None"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, posts: pa.Table, level: Unit) -> Self:
        """From posts in the order of their units."""
        rows = np.arange(posts.num_rows)
        if level == "post":
            return cls(posts, rows, rows, rows + 1)
        stops = pc.run_end_encode(posts["unit"].combine_chunks()).run_ends.to_numpy().astype(int)
        firsts = np.r_[0, stops[:-1]]
        if level == "timeline":
            return cls(posts, firsts.repeat(stops - firsts), rows, rows + 1)
        return cls(posts, firsts, firsts, stops)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Rows | slice) -> Self:
        return type(self)(self.posts, self.first[rows], self.start[rows], self.stop[rows])

    def last(self, column: str) -> list[Any]:
        """The value of each example's last post."""
        values: list[Any] = self.posts[column].take(self.stop - 1).to_pylist()
        return values

    def each(self, column: str) -> list[list[Any]]:
        """The values of each example's posts."""
        values = self.posts[column].take(self.rows).to_pylist()
        return [values[a:b] for a, b in zip(self.bounds, self.bounds[1:], strict=False)]

    @cached_property
    def replies(self) -> list[list[str]]:
        return [[r for each in posts for r in each or []] for posts in self.each("replies")]

    def texts(self, text: TextSource = "post") -> list[str]:
        if text in ("replies", "first reply"):
            return ["\n\n".join(each if text == "replies" else each[:1]) for each in self.replies]
        pairs = zip(self.each("title"), self.each("text"), strict=True)
        own = [list(map(full_text, titles, texts)) for titles, texts in pairs]
        if text == "post and replies":
            own = [posts + replies for posts, replies in zip(own, self.replies, strict=True)]
        return ["\n\n".join(parts) for parts in own]

    def tokens(self, text: TextSource = "post") -> list[list[str]]:
        """Computed once, however many blocks read them."""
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
        """The text of each window of `features`."""
        posts = self.posts.select(["title", "text", "windows"]).take(self.rows).to_pylist()
        texts = ((full_text(post["title"], post["text"]), post["windows"]) for post in posts)
        return [text[each["start"] : each["end"]] for text, windows in texts for each in windows]

    def by_window(self) -> "Examples":
        """Each window of `features` as a post of its own, with the details of its whole post."""
        features, counts = self.features, pc.list_value_length(self.posts["windows"]).to_numpy()
        texts = self.passages()
        spans = features.spans - features.spans[:, :1] * np.array([1, 1, 0], np.int32)
        alone = Encodings(np.ones(len(texts), np.intp), spans, features.scores, features.embeddings)
        details = self.posts.select(["created_at", "metadata", "replies"])
        details = details.take(self.rows.repeat(counts[self.rows]))
        columns = [pa.nulls(len(texts), pa.string()), texts, *details.columns]
        names = ["title", "text", *details.column_names, *FEATURES.names]
        return self.of(pa.table([*columns, *alone.to_arrow().columns], names=names), "post")

    def narrowed(self, days: int | None, to_moments: bool) -> "Examples":
        """Authors with only the posts of the `days` up to their last, and only their moments."""
        if (key := (days, to_moments)) not in self._narrowed:
            rows, starts = self.rows, self.bounds[:-1]
            kept = np.ones(len(rows), bool)
            if days is not None:
                times = self.posts["created_at"].take(rows).cast(pa.int64()).to_numpy()
                last = np.fmax.reduceat(times, starts).repeat(self.sizes)
                kept = ~(times < last - days * _DAY)  # A post without a time is never too old.
            if to_moments:
                labels = self.posts["label"].take(rows)
                marked = kept & pc.is_in(labels, pa.array(_MOMENT_LABELS)).to_numpy()
                has_any = np.logical_or.reduceat(marked, starts).repeat(self.sizes)
                kept = np.where(has_any, marked, kept)
            ends = np.r_[0, kept.cumsum()][self.bounds]
            fewer = Examples(self.posts.take(rows[kept]), ends[:-1], ends[:-1], ends[1:])
            self._narrowed[key] = None if kept.all() else fewer
        return self._narrowed[key] or self

    @property
    def post_scores(self) -> NDArray[np.float32]:
        """The mean affect scores of each of `rows`."""
        return mean_scores(self.posts.select(["windows", "scores"]).take(self.rows))

    def past(
        self, posts: int, of: Callable[["Examples"], Matrix] = lambda each: each.post_scores
    ) -> Matrix:
        """The values of that many earlier posts, or NaN for none, and then the example's own."""
        rows = self.start[:, None] + np.arange(-posts, 1)
        wanted, places = np.unique(rows.clip(0), return_inverse=True)
        values = of(Examples(self.posts, wanted, wanted, wanted + 1))[places]
        values[rows < self.first[:, None]] = np.nan
        return values

    @property
    def sizes(self) -> Rows:
        """Each example's number of posts."""
        return self.stop - self.start

    @property
    def bounds(self) -> Rows:
        """Where each example begins among `rows`, and where the last ends."""
        bounds: Rows = np.r_[0, self.sizes.cumsum()]
        return bounds

    @property
    def rows(self) -> Rows:
        """Those of `posts`, example after example."""
        bounds = self.bounds
        rows: Rows = np.arange(bounds[-1]) + (self.start - bounds[:-1]).repeat(self.sizes)
        return rows
