"""What every fit on Ray Train shares: its share of the cores, and how it is run."""

from typing import Any

import ray
import ray.train

from harken.corpus.errors import JobError, UsageError
from harken.jobs.runtime.private_ray import without_sigint_handler
from harken.jobs.runtime.resources import Capacity

PATIENCE: Any = ray.train.FailureConfig(  # type: ignore[call-arg]
    controller_failure_limit=30
)
"""Each try to start the workers lasts a minute. By default Ray would try for ever."""


def cores_each(workers: int, capacity: Capacity) -> int:
    """Count the cores that each of so many workers can have, on whichever node it lands."""
    cores = [node["Resources"]["CPU"] for node in ray.nodes() if "CPU" in node["Resources"]]
    capacity.refuse_beyond("--workers", workers)
    if workers > sum(cores):  # The cluster has yet to add their nodes.
        return 1
    share = int(min(sum(cores) // workers, *cores))
    while sum(on_node // share for on_node in cores) < workers:
        share -= 1
    return share


def run(trainer: Any) -> Any:
    """Run a trainer, and raise its workers' errors as they were."""
    try:
        with without_sigint_handler(trainer):
            return trainer.fit()
    except ray.train.ControllerError as error:
        cause = type(error.controller_failure).__name__
        raise JobError(f"The fit could not run ({cause}). Perhaps it got no node.") from None
    except ray.train.TrainingFailedError as error:
        for failure in getattr(error, "worker_failures", {}).values():
            if isinstance(failure, JobError | UsageError):
                raise failure from None
        raise
