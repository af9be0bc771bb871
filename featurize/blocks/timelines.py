"""Blocks that read posts in the order of their writing."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import Field

from harken.corpus.units import MOST_BACK, Input, Unit
from harken.featurize.blocks.base import Block, Shape, ragged
from harken.featurize.blocks.encoded import Affect, Embedding, Encoded
from harken.featurize.examples import MOMENTS, Examples
from harken.featurize.part import Matrix
from harken.featurize.scores import SLICES

Back = Annotated[int, Field(ge=1, le=MOST_BACK)]


@dataclass(kw_only=True)
class OfTimeline(Encoded):
    """A block that reads a post together with the earlier posts of its timeline."""

    level: ClassVar[Unit | None] = "timeline"


@dataclass(kw_only=True)
class Difference(OfTimeline):
    """A post's affect scores less those of the post before it."""

    block: Literal["difference"] = "difference"

    def extract(self, examples: Examples) -> Matrix:
        return np.nan_to_num(np.diff(examples.past(posts=1), axis=1)[:, 0])


@dataclass(kw_only=True)
class Earlier(OfTimeline):
    """The affect scores or the embedding of each of the posts before this one."""

    block: Literal["earlier"] = "earlier"
    of: Literal["affect", "embedding"] = "affect"
    posts: Back = 2

    def extract(self, examples: Examples) -> Matrix:
        block = Affect() if self.of == "affect" else Embedding()
        earlier = examples.past(self.posts, of=block.extract)[:, :-1]
        return earlier.reshape(len(examples), -1)


@dataclass(kw_only=True)
class Turns(OfTimeline):
    """For each earlier post, the probability of each pair of its sentiment and this post's.

    A switch or an escalation lies in such a pair, which no sum of the two posts' scores shows.
    """

    block: Literal["turns"] = "turns"
    posts: Back = 2

    def extract(self, examples: Examples) -> Matrix:
        sentiments = np.nan_to_num(examples.past(self.posts)[..., SLICES["sentiment"]])
        pairs = np.einsum("epi,ej->epij", sentiments[:, :-1], sentiments[:, -1])
        return pairs.reshape(len(examples), -1)


@dataclass(kw_only=True)
class Sequence(Block):
    """A matrix for each author, with a row for each post.

    A row has its timeline's number, its affect scores, and any moments model's probabilities.
    """

    block: Literal["sequence"] = "sequence"

    level: ClassVar[Unit | None] = "author"
    shape: ClassVar[Shape] = "sequence"

    @property
    def reads(self) -> set[Input]:
        return {"encoder"}

    def extract(self, examples: Examples) -> Matrix:
        posts = examples.posts
        rows = examples.rows
        timelines = pc.fill_null(posts["timeline"].take(rows), "").combine_chunks()
        columns = [timelines.dictionary_encode().indices.to_numpy(), examples.post_scores]
        if MOMENTS in posts.column_names:
            columns.append(np.array(posts[MOMENTS].take(rows).to_pylist()))
        matrix = np.column_stack(columns).astype(np.float32)
        return ragged(np.split(matrix, examples.bounds[1:-1]))

    def fit(self, x: Matrix, y: object = None) -> Self:
        rows = np.concatenate(x)[:, 1:]  # The timeline's number is not scaled.
        self.mean_ = np.r_[0, rows.mean(axis=0)].astype(np.float32)
        self.factor_ = np.r_[1, self.weight / (rows.std(axis=0) + 0.01)].astype(np.float32)
        return self

    def transform(self, x: Matrix) -> Matrix:
        return ragged([(posts - self.mean_) * self.factor_ for posts in x])
