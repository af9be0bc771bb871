"""Texts' tokens end to end, without padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Packed:
    """A batch. All that shapes a tensor is known here, so that nothing waits for a GPU's answer."""

    ids: Tensor
    positions: Tensor
    """Of each token within its text."""
    bounds: Tensor
    """Where each text starts, and last the number of tokens."""
    runs: list[tuple[int, int]]
    """How many texts in a row have which length, longest first."""

    @classmethod
    def of(cls, ids: NDArray[np.int32], lengths: NDArray[np.int32], device: torch.device) -> Self:
        """`lengths` must not rise."""
        bounds = np.r_[0, lengths.cumsum()]
        positions = np.arange(len(ids)) - bounds[:-1].repeat(lengths)
        sizes, counts = np.unique(lengths, return_counts=True)
        runs = list(zip(counts[::-1].tolist(), sizes[::-1].tolist(), strict=True))
        return cls(_sent(ids, device), _sent(positions, device), _sent(bounds, device), runs)

    @property
    def longest(self) -> int:
        return self.runs[0][1]

    def filled(self, multiple: int) -> Self:
        """With texts of one token after its own, up to a multiple of so many tokens."""
        if not (count := -len(self.ids) % multiple):
            return self
        ends = self.bounds[-1] + torch.arange(1, count + 1).to(self.bounds)
        ids, positions = (functional.pad(each, (0, count)) for each in (self.ids, self.positions))
        return type(self)(ids, positions, torch.cat([self.bounds, ends]), [*self.runs, (count, 1)])

    def mean(self, states: Tensor) -> Tensor:
        return torch.cat([run.mean(1, dtype=torch.float32) for run in self.by_run(states)])

    def first(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.bounds[:-1]).float()

    def padded(self, padding: int) -> tuple[Tensor, Tensor]:
        """The ids as one matrix, and the mask of its real tokens."""
        rows = [
            functional.pad(run, (0, self.longest - run.shape[1]), value=padding)
            for run in self.by_run(self.ids)
        ]
        places = torch.arange(self.longest, device=self.ids.device)
        return torch.cat(rows).long(), places < self.bounds.diff()[:, None]

    def by_run(self, tokens: Tensor) -> Iterator[Tensor]:
        """For each run, a view of its texts by their tokens."""
        parts = tokens.split([count * length for count, length in self.runs])
        return (part.unflatten(0, run) for part, run in zip(parts, self.runs, strict=True))


def _sent(values: NDArray[np.integer], device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the batches before it."""
    tensor = torch.from_numpy(values.astype(np.int32))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
