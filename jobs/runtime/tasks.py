"""Run plain Ray tasks, and bring errors back from Ray's workers without quoting a post."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import ray
from ray.exceptions import RayTaskError

from harken.corpus.errors import JobError, UsageError, describe
from harken.jobs.runtime.resources import Capacity

_P = ParamSpec("_P")
_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WAITING_PER_CORE = 4


def map_tasks(
    function: Callable[[_Shared, _Item], _Result],
    shared: _Shared,
    items: Iterable[_Item],
    capacity: Callable[[], Capacity],
) -> Iterator[_Result]:
    """Give the results in order. Items are drawn only as fast as the cluster gets through them."""
    reference = ray.put(shared)
    waiting = deque[Any]()
    with unwrapped():
        for item in items:
            room = capacity()
            if room.has_gpu_nodes:  # The autoscaler would start one for a task that had no core.
                _wait_for_a_core(list(waiting), room.cpus)
            waiting.append(_task.remote(function, reference, item))
            if len(waiting) >= _WAITING_PER_CORE * room.cpus:
                yield ray.get(waiting.popleft())
        while waiting:
            yield ray.get(waiting.popleft())


def _wait_for_a_core(tasks: list[Any], cores: int) -> None:
    """Return once fewer of the tasks are unfinished than there are cores."""
    if len(tasks) >= cores:
        ray.wait(tasks, num_returns=len(tasks) - cores + 1, fetch_local=False)


def guarded(function: Callable[_P, _Result], *args: _P.args, **kwargs: _P.kwargs) -> _Result:
    """Call a function on a worker, and drop its errors' messages, which may quote a post."""
    try:
        return function(*args, **kwargs)
    except (JobError, UsageError):
        raise
    except Exception as error:
        failure = JobError(f"A worker failed with {describe(error)}")
    raise failure  # Outside the handler, so that Ray never sees the first error.


@contextmanager
def unwrapped() -> Iterator[None]:
    """Raise what `guarded` raised on a worker, without Ray's account of it."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, JobError | UsageError):
            raise error.cause from None
        raise


@ray.remote
def _task(function: Any, shared: Any, item: Any) -> Any:
    return guarded(function, shared, item)
