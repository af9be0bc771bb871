"""The arithmetic that a model needs, and the rate at which a device can do it."""

from collections.abc import Sequence

import numpy as np
import torch

from bench.common import best_times
from harken.featurize.encoder.fused import Linear


def operations(config: object, layers: int, lengths: Sequence[int]) -> float:
    """The multiplications and additions of the matrix products, for texts of those lengths."""
    width, tokens = config.hidden_size, np.asarray(lengths, float)
    each = 2 * width * (4 * width + 2 * config.intermediate_size + 2 * tokens)
    return layers * float(each @ tokens)


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in a large product: the best of torch's own kernel and the encoder's."""
    side = 8192 if device.type == "cuda" else 2048
    x = torch.randn(side, side, device=device, dtype=dtype)
    dense = Linear.of(torch.nn.Linear(side, side)).to(device, dtype)
    # Reading a number waits for a GPU.
    products = [lambda: (x @ x)[0, 0].item(), lambda: dense(x)[0, 0].item()]
    return 2 * side**3 / min(best_times(products, 8))
