"""Convert a small network's weights to and from the bytes that a saved model keeps."""

from functools import lru_cache
from typing import Any, TypeVar

from safetensors.torch import load, save
from torch import nn, random

_Network = TypeVar("_Network", bound=nn.Module)


def weights_of(network: nn.Module) -> bytes:
    """Write a network's weights as a safetensors file."""
    return save({name: tensor.cpu().clone() for name, tensor in network.state_dict().items()})


@lru_cache(maxsize=8)
def restored(weights: bytes, kind: type[_Network], *sizes: Any) -> _Network:
    """Build the network `kind(*sizes)` with these weights, for inference."""
    with random.fork_rng(devices=[]):  # A new network draws its first weights.
        network = kind(*sizes)
    network.load_state_dict(load(weights))
    return network.eval().requires_grad_(False)
