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
    level: ClassVar[Unit | None] = "timeline"


@dataclass(kw_only=True)
class Difference(OfTimeline):
    """A post's affect scores less those of the post before it."""

    block: Literal["difference"] = "difference"

    def extract(self, examples: Examples) -> Matrix:
        return np.nan_to_num(np.diff(examples.past(1), axis=1)[:, 0])


@dataclass(kw_only=True)
class Earlier(OfTimeline):
    """What the block `of` gives for each of the posts before this one."""

    block: Literal["earlier"] = "earlier"
    of: Literal["affect", "embedding"] = "affect"
    posts: Back = 2

    def extract(self, examples: Examples) -> Matrix:
        own = Affect() if self.of == "affect" else Embedding()
        return examples.past(self.posts, own.extract)[:, :-1].reshape(len(examples), -1)


@dataclass(kw_only=True)
class Turns(OfTimeline):
    """For each earlier post, the chance of each pair of its sentiment and this post's.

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
    """An author's row is a matrix, with a row for each post.

    That has the number of its timeline, its affect scores, and any moments model's probabilities.
    """

    block: Literal["sequence"] = "sequence"

    level: ClassVar[Unit | None] = "author"
    shape: ClassVar[Shape] = "sequence"

    @property
    def reads(self) -> set[Input]:
        return {"encoder"}

    def extract(self, examples: Examples) -> Matrix:
        posts, rows = examples.posts, examples.rows
        named = pc.fill_null(posts["timeline"].take(rows), "").combine_chunks()
        columns = [named.dictionary_encode().indices.to_numpy(), examples.post_scores]
        if MOMENTS in posts.column_names:
            columns.append(np.array(posts[MOMENTS].take(rows).to_pylist()))
        return ragged(np.split(np.column_stack(columns).astype(np.float32), examples.bounds[1:-1]))

    def fit(self, x: Matrix, y: object = None) -> Self:
        rows = np.concatenate(x)[:, 1:]
        self.mean_ = np.r_[0, rows.mean(axis=0)].astype(np.float32)
        self.factor_ = np.r_[1, self.weight / (rows.std(axis=0) + 0.01)].astype(np.float32)
        return self

    def transform(self, x: Matrix) -> Matrix:
        return ragged([(posts - self.mean_) * self.factor_ for posts in x])
