"""The networks that an encoder runs. Each maps a packed batch to a row of fp32 for each text."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from harken.featurize.encoder.fused import Layer, Lookup
from harken.featurize.encoder.packed import Packed

# oneDNN compiles and keeps kernels for each number of tokens. Taking any number costs a gigabyte.
_SHAPES_APART = 64


class Network(Protocol):
    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """A copy on the device, which multiplies in that precision."""

    def __call__(self, batch: Packed) -> Tensor: ...


@dataclass(frozen=True)
class Top:
    """What makes one part of a text's row from the states of the trunk."""

    layers: Sequence[Layer] = ()
    pool: Callable[[Packed, Tensor], Tensor] = Packed.mean
    head: nn.Module = field(default_factory=nn.Identity)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        layers = [layer.to(device, dtype) for layer in self.layers]
        return replace(self, layers=layers, head=copy.deepcopy(self.head).to(device))

    def __call__(self, states: Tensor, batch: Packed) -> Tensor:
        rows: Tensor = self.head(self.pool(batch, _through(self.layers, states, batch)))
        return rows


@dataclass(frozen=True)
class Fused:
    """A BERT- or RoBERTa-family model. Its trunk runs once, and each top adds to the row."""

    lookup: Lookup
    trunk: Sequence[Layer]
    tops: Sequence[Top]

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        return type(self)(
            self.lookup.to(device, dtype),
            [layer.to(device, dtype) for layer in self.trunk],
            [top.to(device, dtype) for top in self.tops],
        )

    def __call__(self, batch: Packed) -> Tensor:
        own = batch.filled(_SHAPES_APART) if batch.ids.is_cpu else batch
        states = _through(self.trunk, self.lookup(own), own)
        return torch.cat([top(states, own) for top in self.tops], dim=1)[: len(batch.bounds) - 1]


@dataclass(frozen=True)
class Padded:
    """Any other architecture, as transformers runs it: on padded ids and their mask."""

    module: nn.Module
    padding: int
    dtype: torch.dtype = torch.float32

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        module = copy.deepcopy(self.module).to(device)
        dtype = torch.float32 if getattr(module, "needs_fp32", False) else dtype
        # Only the matrix products are narrowed. Sums and norms in fp32 keep the scores close.
        for each in module.modules():
            if isinstance(each, nn.Linear):
                each.to(dtype)
        return replace(self, module=module, dtype=dtype)

    def __call__(self, batch: Packed) -> Tensor:
        with torch.autocast(batch.ids.device.type, self.dtype, self.dtype != torch.float32):
            rows: Tensor = self.module(*batch.padded(self.padding))
        return rows.float()


def _through(layers: Sequence[Layer], states: Tensor, batch: Packed) -> Tensor:
    for layer in layers:
        states = layer(states, batch)
    return states
