"""What a user asks of the pools that run a transformer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from harken.corpus.errors import UsageError
from harken.jobs.runtime.connection import check_temporary_folders, connected


@dataclass(frozen=True)
class Placement:
    gpus_per_actor: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SHARE", help="By default 1, if there are GPUs. 0 uses none."),
    ] = None
    actors: Annotated[
        int | None, Option(min=1, help="A fixed size for the pool. By default it grows.")
    ] = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """To the jobs in this block. What can never be had is refused before they begin."""
        if self.gpus_per_actor and self.gpus_per_actor < 0.01:
            raise UsageError("--gpus-per-actor takes 0, or a share from 0.01 to 1.")
        check_temporary_folders()
        if self.gpus_per_actor == 0:  # This process runs a small job's model itself.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        token = asked.set(self)
        try:
            if self.gpus_per_actor or self.actors:
                with connected():
                    from harken.jobs.runtime.capacity import Capacity

                    Capacity.now().check(self)
                    yield
            else:
                yield
        finally:
            asked.reset(token)


asked = ContextVar("asked", default=Placement())  # noqa: B039
