"""Count the tries at a piece of work, in Ray's own store, which outlives an actor that crashes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
_NAMESPACE = "harken"


@dataclass(frozen=True)
class Attempt:
    key: str
    crashes: int = 0
    """How many processes have died on this work."""

    @contextmanager
    def at(self, part: object) -> Iterator["Attempt"]:
        """The attempt at a part of the work. It counts as a crash if this block never ends."""
        from ray.experimental import internal_kv

        key = f"{self.key} {part}"
        crashes = int(internal_kv._internal_kv_get(key, namespace=_NAMESPACE) or 0)
        internal_kv._internal_kv_put(key, str(crashes + 1), namespace=_NAMESPACE)
        try:
            yield Attempt(key, crashes)
        finally:
            internal_kv._internal_kv_del(key, namespace=_NAMESPACE)


def ignoring_attempt(work: Callable[[_Block], _Result]) -> Callable[[_Block, Attempt], _Result]:
    """Work that is the same at every attempt."""
    return lambda block, _: work(block)
