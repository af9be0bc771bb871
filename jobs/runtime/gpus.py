"""Find the GPUs that work on this machine, and use the CPUs in place of those that do not."""

import os
from functools import cache, partial

from harken.jobs.output.terminal import console
from harken.jobs.runtime.child_process import in_subprocess

_ADVICE = "docs/affect.md lists the drivers and GPUs that torch needs."
FELL_BACK = f"A worker cannot use its GPU, so its work runs on that node's CPUs. {_ADVICE}"


@cache
def hide_unusable_gpus() -> int:
    """Hide each GPU that fails from the processes started later, say so, and count the rest."""
    import torch

    count = torch.cuda.device_count()
    if count == 0:
        return 0
    # In a process of its own, or this one would hold memory on every GPU until it ended.
    faults = in_subprocess(partial(_faults, count)) or ["The test of it crashed."] * count
    usable = []
    for name, fault in zip(_visible_names(count), faults, strict=False):
        if fault is None:
            usable.append(name)
        else:
            console.print(f"GPU {name} cannot be used: {fault}")
    if len(usable) < count:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(usable)
        instead = "the other GPUs" if usable else "the CPUs"
        console.print(f"The job runs on {instead}. {_ADVICE}")
    return len(usable)


def has_gpu() -> bool:
    """Test the GPU that Ray gave this worker. False means that it has none, or that it fails."""
    import ray

    given = ray.get_gpu_ids()
    if not given:
        return False
    from harken.featurize.encoder.device import gpu_fault

    # The workers of one fit see each other's GPUs.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    name = str(given[0])
    return gpu_fault(visible.index(name) if name in visible else 0) is None


def cores_in_place_of(gpus: float) -> int:
    """Count a worker's share of its node's cores, which is its share of the node's GPUs."""
    import ray

    node_id = ray.get_runtime_context().get_node_id()
    [resources] = [node["Resources"] for node in ray.nodes() if node["NodeID"] == node_id]
    return max(1, int(resources.get("CPU", 0) * gpus / resources["GPU"]))


def _faults(count: int) -> list[str | None]:
    from harken.featurize.encoder.device import gpu_fault

    return [gpu_fault(index) for index in range(count)]


def _visible_names(count: int) -> list[str]:
    """List the GPUs in torch's order, as CUDA_VISIBLE_DEVICES names them."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return chosen.split(",") if chosen else [str(index) for index in range(count)]
