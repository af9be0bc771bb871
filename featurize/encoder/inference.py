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
_TOKEN_MULTIPLE = 64


class Network(Protocol):
    """A model in the form that an encoder runs."""

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device, which multiplies in `dtype`."""

    def __call__(self, batch: Packed) -> Tensor:
        """Compute a row of fp32 for each text of the batch."""


@dataclass(frozen=True)
class Top:
    """The layers, pooling and head that turn the trunk's states into part of a text's row."""

    layers: Sequence[Layer] = ()
    pool: Callable[[Packed, Tensor], Tensor] = Packed.mean
    head: nn.Module = field(default_factory=nn.Identity)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device, whose layers multiply in `dtype`."""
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
        """Make a copy on the device, which multiplies in `dtype`."""
        return type(self)(
            self.lookup.to(device, dtype),
            [layer.to(device, dtype) for layer in self.trunk],
            [top.to(device, dtype) for top in self.tops],
        )

    def __call__(self, batch: Packed) -> Tensor:
        texts = len(batch.bounds) - 1
        if batch.ids.is_cpu:
            batch = batch.filled(_TOKEN_MULTIPLE)
        states = _through(self.trunk, self.lookup(batch), batch)
        return torch.cat([top(states, batch) for top in self.tops], dim=1)[:texts]


@dataclass(frozen=True)
class Padded:
    """A model of any other architecture, which transformers runs on padded ids and their mask."""

    module: nn.Module
    padding: int
    dtype: torch.dtype = torch.float32

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device, which multiplies in `dtype` if the model can take that."""
        module = copy.deepcopy(self.module).to(device)
        dtype = torch.float32 if getattr(module, "needs_fp32", False) else dtype
        # Only the matrix products are narrowed. Sums and norms in fp32 keep the scores close.
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                layer.to(dtype)
        return replace(self, module=module, dtype=dtype)

    def __call__(self, batch: Packed) -> Tensor:
        with torch.autocast(batch.ids.device.type, self.dtype, enabled=self.dtype != torch.float32):
            rows: Tensor = self.module(*batch.padded(self.padding))
        return rows.float()


def _through(layers: Sequence[Layer], states: Tensor, batch: Packed) -> Tensor:
    for layer in layers:
        states = layer(states, batch)
    return states
