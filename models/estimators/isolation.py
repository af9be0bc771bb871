"""Train a network in the caller's process, and leave that process as it was."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Put torch's global random state back afterwards, whatever is seeded or drawn inside."""
    import torch

    seed = torch.initial_seed()
    # Reading the state of a GPU that is not in use would start CUDA on it.
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        try:
            yield
        finally:
            torch.manual_seed(seed)  # A GPU that starts later takes the last seed that was set.


@contextmanager
def keeping_accelerate_state() -> Iterator[None]:
    """Give accelerate an empty state, and put the caller's back afterwards.

    accelerate keeps the device and precision of a process's first `Accelerator` for all later
    ones, and has no public way to set them aside.
    """
    from accelerate.state import AcceleratorState, GradientState, PartialState

    states = [kind._shared_state for kind in (AcceleratorState, GradientState, PartialState)]
    copies = [dict(state) for state in states]
    for state in states:
        state.clear()
    try:
        yield
    finally:
        for state, copy in zip(states, copies, strict=True):
            state.clear()
            state.update(copy)
