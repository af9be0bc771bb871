"""Keep what blocks extract from some examples, so that it is computed once."""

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
        """A key that is equal for views that extract the same."""
        return f"{self.block.extraction} {self.days} {self.moments}"

    def extract(self, examples: Examples) -> Matrix:
        """Extract the block's rows from the posts that it is shown."""
        if self.days or self.moments:
            examples = examples.narrowed(self.days, self.moments)
        return self.block.extract(examples)


@dataclass(frozen=True)
class Extracts:
    """Some examples, with the rows that each view has extracted from them so far."""

    examples: Examples
    known: dict[str, Matrix] = field(default_factory=dict)
    pretrained: dict[str, Learned] = field(default_factory=dict)
    """What parts start from, by their `source`: backbones, and forecasters of other timelines."""

    @classmethod
    def of_rows(cls, known: dict[str, Matrix]) -> Self:
        """Wrap rows without their posts. They must cover every view that will be asked for."""
        return cls(Examples.of(POST.empty_table(), "post"), known)

    def __getitem__(self, view: View) -> Matrix:
        key = view.extraction
        if key not in self.known:
            self.known[key] = view.extract(self.examples)
        return self.known[key]


def one_below_another(parts: Sequence[Matrix]) -> Matrix:
    """Stack the rows of dense or sparse matrices."""
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def side_by_side(parts: Sequence[Matrix]) -> Matrix:
    """Join the columns of matrices. The result is sparse if any of them is."""
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr")
    return np.hstack(parts)
