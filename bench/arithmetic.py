"""The arithmetic that a model needs, and the rate at which a device can do it."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from featurize.fused import Dense


def operations(config: object, layers: int, lengths: Sequence[int]) -> float:
    """The multiplications and additions of the matrix products, for texts of those lengths."""
    width, tokens = config.hidden_size, np.asarray(lengths, float)
    each = 2 * width * (4 * width + 2 * config.intermediate_size + 2 * tokens)
    return layers * float(each @ tokens)


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in a large product: the best of torch's own kernel and the encoder's."""
    side, best = 8192 if device.type == "cuda" else 2048, float("inf")
    x, linear = torch.randn(side, side, device=device, dtype=dtype), torch.nn.Linear(side, side)
    for product in (x.matmul, Dense.of(linear).to(device, dtype)):
        for _ in range(8):
            start = time.perf_counter()
            product(x)[0, 0].item()
            best = min(best, time.perf_counter() - start)
    return 2 * side**3 / best
