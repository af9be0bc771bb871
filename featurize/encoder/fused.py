"""BERT's layers for inference on packed batches, with as few passes over memory as can be.

They take their weights from a model of `transformers`, and then need only torch.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from harken.featurize.encoder.attention import attend
from harken.featurize.encoder.packed import Packed

_FAMILIES = {"bert", "camembert", "electra", "roberta", "xlm-roberta"}


def can_fuse(config: Any) -> bool:
    """Tell whether these layers can run the model that has this configuration."""
    return config.model_type in _FAMILIES and config.hidden_act == "gelu" and not config.is_decoder


@dataclass(frozen=True)
class Linear:
    """A linear layer, with an optional GELU.

    On x86, oneDNN keeps the weights in its kernel's order, and applies the GELU while the
    product is still in registers.
    """

    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, *side_by_side: nn.Linear) -> Self:
        """Join one or more of torch's layers into one, with their outputs side by side."""
        weight = torch.cat([linear.weight for linear in side_by_side])
        bias = torch.cat([linear.bias for linear in side_by_side])
        return cls(weight.detach(), bias.detach())

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device, which multiplies in `dtype`."""
        weight = self.weight.to(device, dtype)
        if device.type == "cpu" and _has_onednn(dtype):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        return replace(self, weight=weight, bias=self.bias.to(device, dtype))

    def __call__(self, x: Tensor, gelu: bool = False) -> Tensor:
        x = x.to(self.bias.dtype)
        if not self.weight.is_mkldnn:
            product = functional.linear(x, self.weight, self.bias)
            return functional.gelu(product) if gelu else product
        activation, approximation = ("gelu", "none") if gelu else ("none", "")
        activated: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.weight, self.bias, activation, [], approximation
        )
        return activated


@dataclass(frozen=True)
class Norm:
    """A layer norm that first adds the residual."""

    weight: Tensor
    bias: Tensor
    epsilon: float

    @classmethod
    def of(cls, norm: nn.LayerNorm) -> Self:
        """Take the weights of torch's layer norm."""
        return cls(norm.weight.detach(), norm.bias.detach(), norm.eps)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device. For bf16 it stays in fp32, or states would be too coarse."""
        if dtype == torch.bfloat16:
            dtype = torch.float32
        return replace(self, weight=self.weight.to(device, dtype), bias=self.bias.to(device, dtype))

    def __call__(self, update: Tensor, residual: Tensor) -> Tensor:
        """Normalise the sum of two tensors. The first may be overwritten."""
        x = update.to(self.bias.dtype).add_(residual)
        return functional.layer_norm(x, x.shape[1:], self.weight, self.bias, self.epsilon)


@dataclass(frozen=True)
class Layer:
    """A transformer layer: attention, then a feed-forward network."""

    heads: int
    project: Linear
    """Queries, keys and values in one product."""
    mix: Linear
    attention_norm: Norm
    widen: Linear
    narrow: Linear
    output_norm: Norm

    @classmethod
    def of(cls, layer: Any) -> Self:
        """Take the weights of one of transformers' BERT layers."""
        attention = layer.attention.self
        return cls(
            heads=attention.num_attention_heads,
            project=Linear.of(attention.query, attention.key, attention.value),
            mix=Linear.of(layer.attention.output.dense),
            attention_norm=Norm.of(layer.attention.output.LayerNorm),
            widen=Linear.of(layer.intermediate.dense),
            narrow=Linear.of(layer.output.dense),
            output_norm=Norm.of(layer.output.LayerNorm),
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device, which multiplies in `dtype`."""
        parts = {name: part for name, part in vars(self).items() if name != "heads"}
        return replace(self, **{name: part.to(device, dtype) for name, part in parts.items()})

    def __call__(self, states: Tensor, batch: Packed) -> Tensor:
        attended = attend(self.project(states).unflatten(1, (3, self.heads, -1)), batch)
        states = self.attention_norm(self.mix(attended), states)
        return self.output_norm(self.narrow(self.widen(states, gelu=True)), states)


@dataclass(frozen=True)
class Lookup:
    """The embedding tables, which give the states that enter the first layer."""

    words: Tensor
    positions: Tensor
    norm: Norm
    widen: Linear | None
    """The projection to the layers' width, which only the small ELECTRA has."""

    @classmethod
    def of(cls, model: Any) -> Self:
        """Take the tables of one of transformers' models."""
        tables = model.embeddings
        projection = getattr(model, "embeddings_project", None)
        # RoBERTa's family counts positions from after its padding's id.
        positions = tables.position_embeddings.weight[getattr(tables, "padding_idx", -1) + 1 :]
        return cls(
            words=tables.word_embeddings.weight.detach(),
            positions=(positions + tables.token_type_embeddings.weight[0]).detach(),
            norm=Norm.of(tables.LayerNorm),
            widen=Linear.of(projection) if projection else None,
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Make a copy on the device. The tables stay in fp32."""
        return type(self)(
            words=self.words.to(device),
            positions=self.positions.to(device),
            norm=self.norm.to(device, dtype),
            widen=self.widen.to(device, dtype) if self.widen else None,
        )

    def __call__(self, batch: Packed) -> Tensor:
        words = functional.embedding(batch.ids, self.words)
        states = self.norm(words, functional.embedding(batch.positions, self.positions))
        return self.widen(states) if self.widen else states


def _has_onednn(dtype: torch.dtype) -> bool:
    capability = torch.backends.cpu.get_cpu_capability()
    return (capability, dtype) in {
        ("AVX2", torch.float32),
        ("AVX512", torch.float32),
        ("AVX512", torch.bfloat16),
    }
