"""What a user asks for, what the machine or the cluster has, and how many actors follow."""

import math
from dataclasses import dataclass
from typing import Self

from harken.corpus.errors import UsageError

# Ray does not tell a job of its autoscaler's limits, so the head states them as resources.
MAX_CPUS = "harken_max_cpus"
MAX_GPUS = "harken_max_gpus"
BATCH_BYTES = {"cpu": 100_000, "cuda": 4_000_000}
"""An actor takes this much at a time: enough to sort by length, and a few seconds of work."""
# Less than this is scored before another actor could start.
_BYTES_WORTH_AN_ACTOR = {"cpu": 40_000, "cuda": 4_000_000}
_HELPERS_OF_A_GPU = 8
_ACTOR_OVERHEAD_BYTES = 700 << 20


@dataclass(frozen=True)
class Placement:
    """Where a user wants a job's transformers to run."""

    gpus_per_actor: float | None = None
    actors: int | None = None
    in_process: bool = False
    """Do all the work in this process, with no Ray and no child process."""

    def __post_init__(self) -> None:
        if self.gpus_per_actor and not 0.01 <= self.gpus_per_actor <= 1:
            raise UsageError("--gpus-per-actor takes 0, or a share from 0.01 to 1.")

    @property
    def asks_for_actors(self) -> bool:
        """Whether the user wants actors however small the job is."""
        return bool(self.actors or self.gpus_per_actor)


@dataclass(frozen=True)
class Capacity:
    """What the machine has, or what the cluster can grow to."""

    cpus: int
    gpus: int
    memory: float
    """The bytes of the nodes that are up."""
    gpus_asleep: bool = False
    """There are CPUs now, but any GPU would have to be started."""
    has_gpu_nodes: bool = False
    """Whether or not this job may use them. Asking for more than `cpus` could start one."""
    is_cluster: bool = False

    @classmethod
    def of(cls, resources: dict[str, float], placement: Placement, *, is_cluster: bool) -> Self:
        """Read Ray's account of the resources of the nodes that are up."""
        cpus = int(max(resources.get("CPU", 0), resources.get(MAX_CPUS, 0)))
        gpus = int(max(resources.get("GPU", 0), resources.get(MAX_GPUS, 0)))
        if not cpus:
            raise UsageError(f"The cluster has no CPUs. {_if_it_grows(MAX_CPUS)}")
        return cls(
            cpus=cpus,
            gpus=0 if placement.gpus_per_actor == 0 else gpus,
            memory=resources["memory"],
            gpus_asleep="CPU" in resources and "GPU" not in resources,
            has_gpu_nodes=gpus > 0,
            is_cluster=is_cluster,
        )

    def room(self, gpus_each: float) -> int:
        """Count the processes that fit. None can have a part of two GPUs."""
        return self.gpus * int(1 / gpus_each) if gpus_each else self.cpus

    def gpus_per_actor(self, placement: Placement) -> float:
        """Give the share that was asked for, or else a whole GPU if there are any."""
        return placement.gpus_per_actor or float(self.gpus > 0)

    def check(self, placement: Placement) -> None:
        """Refuse a placement that can never be met, which Ray would wait for without end."""
        if placement.gpus_per_actor and not self.gpus:
            raise UsageError(f"--gpus-per-actor finds no GPU. {_if_it_grows(MAX_GPUS)}")
        self.refuse_beyond("--actors", placement.actors or 1, self.gpus_per_actor(placement))

    def refuse_beyond(self, option: str, count: int, gpus_each: float = 0) -> None:
        """Refuse an option that asks for more processes than fit."""
        room = self.room(gpus_each)
        if count > room:
            kind = "GPUs" if gpus_each else "CPUs"
            advice = _if_it_grows(MAX_GPUS if gpus_each else MAX_CPUS)
            raise UsageError(
                f"{option} is {count}, but there is room for {room} on the {kind}. {advice}"
            )


@dataclass(frozen=True)
class PoolSize:
    """How many actors a job gets, on what, and how much work each takes at a time."""

    gpus: float
    """The share of each actor."""
    actors: int
    most: int
    """The number that the actors may grow to, if the cluster does."""
    threads: int
    batch_bytes: int
    helpers: int = 0
    """The most CPUs that tokenise for the GPUs."""

    @property
    def device(self) -> str:
        """The actors' device, as torch names it."""
        return "cuda" if self.gpus else "cpu"

    @classmethod
    def of(
        cls, capacity: Capacity, placement: Placement, *, items: int, size: int, model_bytes: int
    ) -> Self:
        """Plan an actor for each GPU, or else for each core, as far as memory and work allow.

        The work is `size` bytes, in so many `items` that cannot be split.
        """
        gpus = capacity.gpus_per_actor(placement)
        is_done_before_a_gpu_wakes = capacity.gpus_asleep and size < _BYTES_WORTH_AN_ACTOR["cuda"]
        if is_done_before_a_gpu_wakes and not placement.asks_for_actors:
            gpus = 0
        device = "cuda" if gpus else "cpu"

        most = placement.actors or max(1, min(size // _BYTES_WORTH_AN_ACTOR[device], items))
        if capacity.has_gpu_nodes and not gpus:  # More would start GPU nodes for their CPUs.
            most = min(most, capacity.cpus)
        in_memory = max(1, int(capacity.memory // (model_bytes + _ACTOR_OVERHEAD_BYTES)))
        actors = placement.actors or min(capacity.room(gpus), in_memory, most)

        # Each actor gets several batches, so that all of them finish together.
        batch_bytes = min(BATCH_BYTES[device], math.ceil(size / (4 * actors)))
        helpers = math.ceil(_HELPERS_OF_A_GPU * gpus * min(most, capacity.room(gpus)))
        return cls(
            gpus=gpus,
            actors=actors,
            most=most,
            # On a cluster an actor has only the core that it asked for.
            threads=1 if capacity.is_cluster else max(1, capacity.cpus // actors),
            batch_bytes=batch_bytes,
            helpers=min(helpers, max(1, capacity.cpus - 1), math.ceil(size / batch_bytes)),
        )


def _if_it_grows(limit: str) -> str:
    return f"A cluster that can add nodes states its limit in the head's resource {limit}."
