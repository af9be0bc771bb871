"""Decide whether a GPU can be used, by running a tiny kernel on it.

torch's own answers do not tell. `device_count` counts GPUs whose driver is too old, and
`is_available` passes a GPU for which this build of torch has no kernels.
"""

import warnings
from functools import cache

import torch


@cache
def gpu_fault(index: int) -> str | None:
    """Multiply two small matrices on a GPU, and return why that failed, or None if it worked.

    The calling process holds some of that GPU's memory from then on.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(8, 8, dtype=torch.float16, device=f"cuda:{index}")
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
        return str(error).strip().partition("\n")[0]
    return None


def fastest_device() -> str:
    """Name the device for a model that runs in this process."""
    has_gpu = torch.cuda.device_count() > 0 and gpu_fault(0) is None
    return "cuda" if has_gpu else "cpu"
