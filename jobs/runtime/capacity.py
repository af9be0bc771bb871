"""What the machine has, or what the cluster can grow to."""

from dataclasses import dataclass
from typing import Self

import ray

from harken.corpus.errors import UsageError
from harken.jobs.runtime.placement import Placement, asked

# Ray does not tell a job of its autoscaler's limits, so the head states them as resources.
MAX_CPUS, MAX_GPUS = "harken_max_cpus", "harken_max_gpus"


@dataclass(frozen=True)
class Capacity:
    cpus: int
    gpus: int
    memory: float
    """Of the nodes that are up."""
    gpus_asleep: bool = False
    """There are CPUs now, but any GPU would have to be started."""
    has_gpu_nodes: bool = False
    """Whether or not this job may use them. Asking for more than `cpus` could start one."""

    @classmethod
    def now(cls) -> Self:
        up = ray.cluster_resources()
        cpus = int(max(up.get("CPU", 0), up.get(MAX_CPUS, 0)))
        gpus = int(max(up.get("GPU", 0), up.get(MAX_GPUS, 0)))
        if not cpus:
            raise UsageError(f"The cluster has no CPUs. {_if_it_grows(MAX_CPUS)}")
        return cls(
            cpus=cpus,
            gpus=0 if asked.get().gpus_per_actor == 0 else gpus,
            memory=up["memory"],
            gpus_asleep="CPU" in up and "GPU" not in up,
            has_gpu_nodes=gpus > 0,
        )

    def room(self, gpus_each: float) -> int:
        """For how many processes. None can have a part of two GPUs."""
        return self.gpus * int(1 / gpus_each) if gpus_each else self.cpus

    def check(self, placement: Placement) -> None:
        if placement.gpus_per_actor and not self.gpus:
            raise UsageError(f"--gpus-per-actor finds no GPU. {_if_it_grows(MAX_GPUS)}")
        self.refuse_beyond("--actors", placement.actors or 1, self.share(placement))

    def share(self, placement: Placement) -> float:
        return placement.gpus_per_actor or float(self.gpus > 0)

    def refuse_beyond(self, option: str, count: int, gpus_each: float = 0) -> None:
        if count > (room := self.room(gpus_each)):
            kind, limit = ("GPUs", MAX_GPUS) if gpus_each else ("CPUs", MAX_CPUS)
            raise UsageError(
                f"{option} is {count}, but there is room for {room} on the {kind}. "
                + _if_it_grows(limit)
            )


def _if_it_grows(limit: str) -> str:
    return f"A cluster that can add nodes states its limit in the head's resource {limit}."
