"""A batch of texts whose tokens lie end to end, without padding."""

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
    """The tokens of some texts, longest text first.

    All that shapes a tensor is known on the CPU, so that nothing waits for a GPU's answer.
    """

    ids: Tensor
    positions: Tensor
    """Each token's position within its text."""
    bounds: Tensor
    """Where each text starts, and last the number of tokens."""
    runs: list[tuple[int, int]]
    """The number of texts and their length, for each run of equally long texts."""

    @classmethod
    def of(cls, ids: NDArray[np.int32], lengths: NDArray[np.int32], device: torch.device) -> Self:
        """Send the texts' ids to the device. Their `lengths` must not rise."""
        bounds = np.r_[0, lengths.cumsum()]
        positions = np.arange(len(ids)) - bounds[:-1].repeat(lengths)
        sizes, counts = np.unique(lengths, return_counts=True)
        runs = list(zip(counts[::-1].tolist(), sizes[::-1].tolist(), strict=True))
        return cls(_sent(ids, device), _sent(positions, device), _sent(bounds, device), runs)

    @property
    def longest(self) -> int:
        """The number of tokens in the longest text."""
        return self.runs[0][1]

    def filled(self, multiple: int) -> Self:
        """Add texts of one token, until the number of tokens is a multiple of `multiple`."""
        count = -len(self.ids) % multiple
        if not count:
            return self
        ends = self.bounds[-1] + torch.arange(1, count + 1).to(self.bounds)
        return type(self)(
            ids=functional.pad(self.ids, (0, count)),
            positions=functional.pad(self.positions, (0, count)),
            bounds=torch.cat([self.bounds, ends]),
            runs=[*self.runs, (count, 1)],
        )

    def mean(self, states: Tensor) -> Tensor:
        """Average each text's states, in fp32."""
        return torch.cat([run.mean(1, dtype=torch.float32) for run in self.by_run(states)])

    def first(self, states: Tensor) -> Tensor:
        """Take the state of each text's first token, in fp32."""
        return states.index_select(0, self.bounds[:-1]).float()

    def padded(self, padding: int) -> tuple[Tensor, Tensor]:
        """Pad the ids into one matrix, and give the mask of its real tokens."""
        rows = [
            functional.pad(run, (0, self.longest - run.shape[1]), value=padding)
            for run in self.by_run(self.ids)
        ]
        places = torch.arange(self.longest, device=self.ids.device)
        return torch.cat(rows).long(), places < self.bounds.diff()[:, None]

    def by_run(self, tokens: Tensor) -> Iterator[Tensor]:
        """Yield a view of `tokens` for each run, with the shape (texts, length, ...)."""
        parts = tokens.split([count * length for count, length in self.runs])
        return (part.unflatten(0, run) for part, run in zip(parts, self.runs, strict=True))


def _sent(values: NDArray[np.integer], device: torch.device) -> Tensor:
    """Copy values to the device. From pinned memory, the copy waits for no earlier batch."""
    tensor = torch.from_numpy(values.astype(np.int32))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
