"""Count the tries at a piece of work, in Ray's own store, which outlives an actor that crashes."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray.experimental import internal_kv

_NAMESPACE = "harken"


@contextmanager
def attempt(key: str) -> Iterator[int]:
    """How many processes have died within this block, under this key."""
    crashes = int(internal_kv._internal_kv_get(key, namespace=_NAMESPACE) or 0)
    internal_kv._internal_kv_put(key, str(crashes + 1), namespace=_NAMESPACE)
    try:
        yield crashes
    finally:
        internal_kv._internal_kv_del(key, namespace=_NAMESPACE)
