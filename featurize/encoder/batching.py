"""Run a network over tokenised texts: each distinct one once, in batches sorted by length."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from harken.featurize.encoder.inference import Network, Padded
from harken.featurize.encoder.packed import Packed
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import IDS

# Tokens in a batch. With more, a CPU's states outgrow its cache.
TOKEN_BUDGET = {"cpu": 4096, "cuda": 65536}


class Encoder:
    """A network with its tokenizer. It starts on the CPU in fp32, so that it can be shipped."""

    def __init__(self, tokenizer: Tokenizer, network: Network, device: str = "cpu") -> None:
        self.tokenizer = tokenizer
        self.network = network
        self.device = torch.device(device)
        self.halvings = 0

    def to(self, device: str, dtype: torch.dtype | None = None) -> Self:
        """Make a copy for `device`, which multiplies in `dtype` or in the device's fastest."""
        place = torch.device(device)
        network = self.network.to(place, dtype or fastest_dtype(place))
        return type(self)(self.tokenizer, network, device)

    def __call__(self, ids: Sequence[Sequence[int]] | pa.ListArray) -> NDArray[np.float32]:
        """Compute the network's row for each of one or more texts, in the order given.

        Each time that a GPU runs out of memory, its batches are halved from then on.
        """
        texts, places = _distinct(pa.array(ids, IDS))
        lengths = texts.value_lengths().to_numpy()
        is_padding_costly = self.device.type == "cpu" and isinstance(self.network, Padded)
        least_filled = 0.8 if is_padding_costly else 0
        while True:
            budget = TOKEN_BUDGET[self.device.type] >> self.halvings
            batches = list(by_length(lengths, budget, least_filled))
            try:
                with torch.inference_mode():
                    rows = torch.cat([self._run(texts.take(batch)) for batch in batches])
                order = np.concatenate(batches).argsort()[places]
                return rows.cpu().numpy()[order]  # Only here does the CPU wait for a GPU.
            except torch.OutOfMemoryError:
                if budget <= lengths.max():
                    raise
                self.halvings += 1

    def _run(self, texts: pa.ListArray) -> Tensor:
        ids = texts.flatten().to_numpy()
        lengths = texts.value_lengths().to_numpy()
        return self.network(Packed.of(ids, lengths, self.device))


def _distinct(texts: pa.ListArray) -> tuple[pa.ListArray, NDArray[np.intp]]:
    """Find the distinct texts, and every text's place among them."""
    tokens = texts.values.to_numpy()
    bounds = texts.offsets.to_numpy()
    buffers = [None, pa.py_buffer(bounds * tokens.itemsize), pa.py_buffer(tokens)]
    # Arrow hashes bytes, but not lists.
    codes = pa.Array.from_buffers(pa.binary(), len(texts), buffers).dictionary_encode().indices
    _, firsts, places = np.unique(codes.to_numpy(), return_index=True, return_inverse=True)
    return texts.take(firsts), places


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Choose half precision if the hardware multiplies in it. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.float16  # As fast as bf16 on every GPU, and eight times finer.
    capabilities = torch.cpu.get_capabilities()
    has_bf16 = capabilities.get("amx_bf16") or capabilities.get("avx512_bf16")
    return torch.bfloat16 if has_bf16 else torch.float32


def by_length(
    lengths: Sequence[int] | NDArray[np.int32], budget: int, least_filled: float = 0
) -> Iterator[NDArray[np.intp]]:
    """Yield row numbers in batches, longest first, each within `budget` tokens even if padded.

    No row is shorter than the share `least_filled` of its batch's longest.
    """
    order = np.argsort(-np.asarray(lengths), kind="stable")
    rising = -np.asarray(lengths)[order]
    start = 0
    while start < len(order):
        alike = int(rising.searchsorted(rising[start] * least_filled, side="right")) - start
        size = max(1, min(alike, budget // lengths[order[start]]))
        yield order[start : start + size]
        start += size


def pad(ids: Sequence[Sequence[int]], padding: int) -> tuple[Tensor, Tensor]:
    """Pad the ids into one matrix for training, and give the mask of its real tokens."""
    lengths = np.array([len(text_ids) for text_ids in ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, padding, dtype=np.int64)
    padded[mask] = np.concatenate(ids)
    return torch.from_numpy(padded), torch.from_numpy(mask)
