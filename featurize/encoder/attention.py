"""Attention within each text of a packed batch, by the kernel that is fastest on the device."""

import torch
from torch import Tensor
from torch.nn import functional

from harken.featurize.encoder.packed import Packed

# From this length on, a CPU in fp32 is faster text by text than in torch's fused kernel.
_WORTH_ITS_OWN_CALLS = 16


def attend(projected: Tensor, batch: Packed) -> Tensor:
    """From tokens by (query, key, value) by heads by width, to tokens by all the heads' widths."""
    if _has_flash(projected):
        from torch.nn.attention.varlen import varlen_attn

        query, key, value = projected.unbind(1)
        ends = batch.bounds, batch.bounds, batch.longest, batch.longest
        mixed = varlen_attn(query, key, value, *ends)
        assert isinstance(mixed, Tensor)
        return mixed.flatten(1)
    mixed = projected.new_empty(len(projected), *projected.shape[2:])
    for run, out in zip(batch.by_run(projected), batch.by_run(mixed), strict=True):
        query, key, value = run.permute(2, 0, 3, 1, 4)
        _attend_alike(query, key, value, out.transpose(1, 2))
    return mixed.flatten(1)


def _attend_alike(queries: Tensor, keys: Tensor, values: Tensor, outs: Tensor) -> None:
    """Each is texts by heads by tokens by width."""
    length, width = queries.shape[2:]
    if not (outs.is_cpu and outs.dtype == torch.float32 and length >= _WORTH_ITS_OWN_CALLS):
        outs.copy_(functional.scaled_dot_product_attention(queries, keys, values))
        return
    nothing = outs.new_zeros(())
    for query, key, value, out in zip(queries, keys.mT, values, outs, strict=True):
        logits = torch.baddbmm(nothing, query, key, beta=0, alpha=width**-0.5)
        out.copy_(torch.bmm(logits.softmax(-1), value))


def _has_flash(projected: Tensor) -> bool:
    """Flash attention takes every length in one call, on Ampere and later, in half precision."""
    return (
        projected.is_cuda
        and projected.dtype != torch.float32
        and projected.shape[-1] % 8 == 0
        and torch.cuda.get_device_capability(projected.device) >= (8, 0)
    )
