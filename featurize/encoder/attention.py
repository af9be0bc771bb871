"""Compute attention within each text of a packed batch, with the device's fastest kernel."""

import torch
from torch import Tensor
from torch.nn import functional

from harken.featurize.encoder.packed import Packed

# From this length on, a CPU in fp32 is faster text by text than in torch's fused kernel.
_TEXT_BY_TEXT_LENGTH = 16


def attend(projected: Tensor, batch: Packed) -> Tensor:
    """Let each token attend to the tokens of its text.

    `projected` has the shape (tokens, 3, heads, width), for the queries, keys and values.
    The result has the shape (tokens, heads * width).
    """
    if _has_flash(projected):
        from torch.nn.attention.varlen import varlen_attn

        query, key, value = projected.unbind(1)
        bounds = batch.bounds
        mixed = varlen_attn(query, key, value, bounds, bounds, batch.longest, batch.longest)
        assert isinstance(mixed, Tensor)
        return mixed.flatten(1)
    mixed = projected.new_empty(len(projected), *projected.shape[2:])
    for run, out in zip(batch.by_run(projected), batch.by_run(mixed), strict=True):
        query, key, value = run.permute(2, 0, 3, 1, 4)
        _attend_alike(query, key, value, out.transpose(1, 2))
    return mixed.flatten(1)


def _attend_alike(queries: Tensor, keys: Tensor, values: Tensor, outs: Tensor) -> None:
    """Attend within texts of one length. Each tensor is (texts, heads, tokens, width)."""
    length, width = queries.shape[2:]
    if not (outs.is_cpu and outs.dtype == torch.float32 and length >= _TEXT_BY_TEXT_LENGTH):
        outs.copy_(functional.scaled_dot_product_attention(queries, keys, values))
        return
    zero = outs.new_zeros(())
    for query, key, value, out in zip(queries, keys.mT, values, outs, strict=True):
        logits = torch.baddbmm(zero, query, key, beta=0, alpha=width**-0.5)
        out.copy_(torch.bmm(logits.softmax(-1), value))


def _has_flash(projected: Tensor) -> bool:
    """Tell whether flash attention, which takes every length in one call, can run.

    It needs half precision on an Ampere GPU or a later one.
    """
    return (
        projected.is_cuda
        and projected.dtype != torch.float32
        and projected.shape[-1] % 8 == 0
        and torch.cuda.get_device_capability(projected.device) >= (8, 0)
    )
