"""One job's session: its temporary folders, and its Ray if it comes to need one."""

import os
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from harken.corpus.io.scratch import scratch
from harken.jobs.runtime import connection
from harken.jobs.runtime.resources import Placement

if TYPE_CHECKING:
    from harken.jobs.runtime.ray_executor import RayExecutor


class Session:
    """What a job holds until it ends. Use it in a `with` block.

    Ray reads its settings as it is imported. So a job reaches the modules that import it only
    through `ray`, which makes those settings first.
    """

    def __init__(self, placement: Placement | None = None) -> None:
        self.placement = placement or Placement()
        self._held = ExitStack()
        self._ray: RayExecutor | None = None

    def __enter__(self) -> Self:
        """Refuse, before any work, folders that cannot be used and actors that cannot be had."""
        connection.check_temporary_folders()
        if self.placement.gpus_per_actor == 0:  # A small job's model runs outside Ray.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        with ExitStack() as on_failure:
            on_failure.push(self._held)
            if self.placement.asks_for_actors:
                self.ray().capacity().check(self.placement)
            on_failure.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._held.__exit__(kind, error, traceback)

    @property
    def on_cluster(self) -> bool:
        """Whether the job joins a cluster, whose head may not be meant to do any work."""
        return not self.placement.in_process and connection.is_cluster()

    def scratch(self) -> Path:
        """Make a private folder that lasts as long as the session."""
        return self._held.enter_context(scratch())

    def ray(self) -> "RayExecutor":
        """Start or join Ray, unless that is done, and give what runs work on it."""
        if self.placement.in_process:
            raise RuntimeError("This job was to run without Ray.")
        if self._ray is None:
            self._held.enter_context(connection.connected())
            from harken.jobs.runtime.ray_executor import RayExecutor

            self._ray = RayExecutor(placement=self.placement, is_cluster=self.on_cluster)
            # A job that fails leaves its actors running, and only a live Ray can free their cores.
            self._held.callback(self._ray.close)
        return self._ray
