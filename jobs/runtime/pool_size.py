"""How many actors a pool gets, on what, and how much work each takes at a time."""

import math
from dataclasses import dataclass, replace
from typing import Self

from harken.jobs.runtime.capacity import Capacity
from harken.jobs.runtime.connection import is_embedded
from harken.jobs.runtime.placement import Placement, asked

# Posts in a block: enough to sort into full batches, and a few seconds of work.
BLOCK_BYTES = {"cpu": 100_000, "cuda": 4_000_000}
# Less than this is scored before another actor could start.
_BYTES_WORTH_AN_ACTOR = {"cpu": 40_000, "cuda": 4_000_000}
_HELPERS_OF_A_GPU = 8
_ACTOR_OVERHEAD_BYTES = 700 << 20


@dataclass(frozen=True)
class PoolSize:
    gpus: float
    """Of each actor."""
    actors: int
    most: int
    """To which the pool may grow, if the cluster does."""
    threads: int
    block_bytes: int
    helpers: int = 0
    """The most CPUs that tokenise for the GPUs."""

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @classmethod
    def of(cls, room: Capacity, wish: Placement, posts: int, size: int, model_bytes: int) -> Self:
        """An actor for each GPU, or else for each core, as far as memory and the work allow."""
        is_done_before_a_gpu_wakes = room.gpus_asleep and size < _BYTES_WORTH_AN_ACTOR["cuda"]
        gpus = 0 if is_done_before_a_gpu_wakes and wish == Placement() else room.share(wish)
        device = "cuda" if gpus else "cpu"
        most = wish.actors or max(1, min(size // _BYTES_WORTH_AN_ACTOR[device], posts))
        if room.has_gpu_nodes and not gpus:  # More actors would start GPU nodes for their CPUs.
            most = min(most, room.cpus)
        fitting = max(1, int(room.memory // (model_bytes + _ACTOR_OVERHEAD_BYTES)))
        actors = wish.actors or min(room.room(gpus), fitting, most)
        # Several blocks for each actor, so that all of them finish together.
        block = min(BLOCK_BYTES[device], math.ceil(size / (4 * actors)))
        wanted = math.ceil(_HELPERS_OF_A_GPU * gpus * min(most, room.room(gpus)))
        helpers = min(wanted, max(1, room.cpus - 1), math.ceil(size / block))
        return cls(gpus, actors, most, max(1, room.cpus // actors), block, helpers)

    @classmethod
    def for_network(cls, posts: int, size: int, model_bytes: int) -> Self:
        own = cls.of(Capacity.now(), asked.get(), posts, size, model_bytes)
        # On a cluster an actor has only the core that it asked for.
        return own if is_embedded() else replace(own, threads=1)
