"""What every fit on Ray Train shares: its share of the cores, and how it is run."""

from typing import Any
from unittest import mock

import ray
import ray.train
from ray.train.v2.api.config import FailureConfig

from harken.corpus.errors import JobError, UsageError
from harken.jobs.runtime.capacity import Capacity

PATIENCE: Any = FailureConfig(controller_failure_limit=30)
"""Each try to start the workers lasts a minute. By default Ray would try for ever."""


def cores_each(workers: int) -> int:
    cores = [node["Resources"]["CPU"] for node in ray.nodes() if "CPU" in node["Resources"]]
    Capacity.now().refuse_beyond("--workers", workers)
    if workers > sum(cores):  # The cluster has yet to add their nodes.
        return 1
    each = int(min(sum(cores) // workers, *cores))
    while sum(own // each for own in cores) < workers:
        each -= 1
    return each


def run(trainer: Any) -> Any:
    """Ctrl-C stops the job. Ray Train's own handler would end it with status 0."""
    try:
        with mock.patch.object(trainer, "_register_sigint_handler"):
            return trainer.fit()
    except ray.train.ControllerError as error:
        cause = type(error.controller_failure).__name__
        raise JobError(f"The fit could not run ({cause}). Perhaps it got no node.") from None
    except ray.train.TrainingFailedError as error:
        for failure in getattr(error, "worker_failures", {}).values():
            if isinstance(failure, JobError | UsageError):
                raise failure from None
        raise
