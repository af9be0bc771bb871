"""BERT's layers for inference alone, on packed batches, with as few passes over memory as can be.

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
    return config.model_type in _FAMILIES and config.hidden_act == "gelu" and not config.is_decoder


@dataclass(frozen=True)
class Linear:
    """A linear layer. On x86, oneDNN keeps it in its kernel's order, and applies what follows it
    while the product is still in registers.
    """

    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, *side_by_side: nn.Linear) -> Self:
        weights, biases = zip(*((each.weight, each.bias) for each in side_by_side), strict=True)
        return cls(torch.cat(weights).detach(), torch.cat(biases).detach())

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        weight = self.weight.to(device, dtype)
        if device.type == "cpu" and _has_onednn(dtype):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        return replace(self, weight=weight, bias=self.bias.to(device, dtype))

    def __call__(self, x: Tensor, gelu: bool = False) -> Tensor:
        own = x.to(self.bias.dtype), self.weight, self.bias
        if not self.weight.is_mkldnn:
            return functional.gelu(functional.linear(*own)) if gelu else functional.linear(*own)
        then, variant = ("gelu", "none") if gelu else ("none", "")
        product: Tensor = torch.ops.mkldnn._linear_pointwise(*own, then, [], variant)
        return product


@dataclass(frozen=True)
class Norm:
    weight: Tensor
    bias: Tensor
    epsilon: float

    @classmethod
    def of(cls, norm: nn.LayerNorm) -> Self:
        return cls(norm.weight.detach(), norm.bias.detach(), norm.eps)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """States in bf16 would be too coarse, so there only the products are narrowed."""
        kept = torch.float32 if dtype == torch.bfloat16 else dtype
        return replace(self, weight=self.weight.to(device, kept), bias=self.bias.to(device, kept))

    def __call__(self, spent: Tensor, other: Tensor) -> Tensor:
        """The norm of a sum, which may overwrite the first term."""
        x = spent.to(self.bias.dtype).add_(other)
        return functional.layer_norm(x, x.shape[1:], self.weight, self.bias, self.epsilon)


@dataclass(frozen=True)
class Layer:
    heads: int
    project: Linear
    """Queries, keys and values in one product."""
    mix: Linear
    mixed: Norm
    widen: Linear
    narrow: Linear
    narrowed: Norm

    @classmethod
    def of(cls, layer: Any) -> Self:
        attention, after = layer.attention.self, layer.attention.output
        return cls(
            attention.num_attention_heads,
            Linear.of(attention.query, attention.key, attention.value),
            Linear.of(after.dense),
            Norm.of(after.LayerNorm),
            Linear.of(layer.intermediate.dense),
            Linear.of(layer.output.dense),
            Norm.of(layer.output.LayerNorm),
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        parts = {name: part for name, part in vars(self).items() if name != "heads"}
        return replace(self, **{name: part.to(device, dtype) for name, part in parts.items()})

    def __call__(self, states: Tensor, batch: Packed) -> Tensor:
        attended = attend(self.project(states).unflatten(1, (3, self.heads, -1)), batch)
        states = self.mixed(self.mix(attended), states)
        return self.narrowed(self.narrow(self.widen(states, gelu=True)), states)


@dataclass(frozen=True)
class Lookup:
    """The states that enter the first layer."""

    words: Tensor
    places: Tensor
    norm: Norm
    widen: Linear | None
    """Only the small ELECTRA has it."""

    @classmethod
    def of(cls, model: Any) -> Self:
        own, widen = model.embeddings, getattr(model, "embeddings_project", None)
        # RoBERTa's family counts positions from after its padding's id.
        places = own.position_embeddings.weight[getattr(own, "padding_idx", -1) + 1 :]
        return cls(
            own.word_embeddings.weight.detach(),
            (places + own.token_type_embeddings.weight[0]).detach(),
            Norm.of(own.LayerNorm),
            widen and Linear.of(widen),
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        tables = self.words.to(device), self.places.to(device)
        widen = self.widen and self.widen.to(device, dtype)
        return type(self)(*tables, self.norm.to(device, dtype), widen)

    def __call__(self, batch: Packed) -> Tensor:
        words = functional.embedding(batch.ids, self.words)
        states = self.norm(words, functional.embedding(batch.positions, self.places))
        return self.widen(states) if self.widen else states


def _has_onednn(dtype: torch.dtype) -> bool:
    capability = torch.backends.cpu.get_cpu_capability()
    return (capability, dtype) in {
        ("AVX2", torch.float32),
        ("AVX512", torch.float32),
        ("AVX512", torch.bfloat16),
    }
