"""What blocks extract from some examples, kept so that it is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from harken.corpus.schema import POST
from harken.featurize.blocks.base import Block
from harken.featurize.examples import Examples
from harken.featurize.part import Learned, Matrix


@dataclass(frozen=True)
class View:
    """A block, and which of an author's posts it is shown."""

    block: Block
    days: int | None = None
    moments: bool = False

    @property
    def extraction(self) -> str:
        """Equal for views that extract the same."""
        return f"{self.block.extraction} {self.days} {self.moments}"

    def extract(self, examples: Examples) -> Matrix:
        if self.days or self.moments:
            examples = examples.narrowed(self.days, self.moments)
        return self.block.extract(examples)


@dataclass(frozen=True)
class Extracts:
    examples: Examples
    known: dict[str, Matrix] = field(default_factory=dict)
    pretrained: dict[str, Learned] = field(default_factory=dict)
    """What parts start from, by their `source`: backbones, and forecasters of other timelines."""

    @classmethod
    def of_rows(cls, known: dict[str, Matrix]) -> Self:
        """Rows that have been extracted for every block that will ask, without their posts."""
        return cls(Examples.of(POST.empty_table(), "post"), known)

    def __getitem__(self, view: View) -> Matrix:
        if (key := view.extraction) not in self.known:
            self.known[key] = view.extract(self.examples)
        return self.known[key]


def one_below_another(parts: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def side_by_side(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr")
    return np.hstack(parts)
