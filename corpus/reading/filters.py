"""Narrow posts by community, time and sample. What is left out counts as skipped."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.batch import Batch
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.records import Columns

_ELSEWHERE = "in another community"


def filter_raw_by_community(columns: Columns, options: ReadOptions) -> tuple[Columns, Counter[str]]:
    """Drop a file's rows of other communities before they are converted, and count them."""
    if not options.communities:
        return columns, Counter()
    communities = columns.get("community") or [None] * len(columns["line"])
    names = [str(name or "") for name in communities]
    wanted = wanted_communities({name for name in names if name.strip()}, options.communities)
    # A row that is no post, or cannot be read, keeps its own reason.
    rows = zip_longest(names, columns.get("skip", ()), columns.get("reject", ()))
    keep = [name in wanted or bool(skip or reject) for name, skip, reject in rows]
    if all(keep):
        return columns, Counter()
    mask = pa.array(keep, pa.bool_())
    filtered = {
        field: values.filter(mask) if isinstance(values, pa.Array) else list(compress(values, keep))
        for field, values in columns.items()
    }
    return filtered, Counter({_ELSEWHERE: keep.count(False)})


def filter_stored_by_community(batch: Batch, options: ReadOptions) -> None:
    """Skip a store's posts of other communities, as is done to a file's raw rows."""
    if not options.communities:
        return
    names = set(batch.posts["community"].unique().drop_null().to_pylist())
    wanted = pa.array(wanted_communities(names, options.communities), pa.string())
    batch.skip(pc.invert(pc.is_in(batch.posts["community"], wanted)), _ELSEWHERE)


def filter_by_time(batch: Batch, options: ReadOptions) -> None:
    """Skip the posts from outside the period that was asked for."""
    if options.since or options.before:
        has_no_time = batch.posts["created_at"].is_null()
        batch.skip(has_no_time, "no time to compare with --since or --until")
    if options.since:
        batch.skip(pc.less(batch.posts["created_at"], options.since), "before --since")
    if options.before:
        batch.skip(pc.greater_equal(batch.posts["created_at"], options.before), "after --until")


def filter_by_sample(batch: Batch, options: ReadOptions) -> None:
    """Skip the posts outside the sample.

    They are drawn by id, so each run takes the same posts and a larger sample holds a smaller one.
    """
    if options.sample == 1:
        return
    ids = batch.posts["id"].to_pylist()
    draws = (hashlib.sha256(post_id.encode()).digest()[:4] for post_id in ids)
    is_outside = [int.from_bytes(draw) >= options.sample * 2**32 for draw in draws]
    batch.skip(pa.array(is_outside, pa.bool_()), "outside the sample")


def wanted_communities(names: set[str], communities: Sequence[str]) -> set[str]:
    """Return the names that are among `communities`, in any case and with or without r/."""
    wanted = set(map(_plain_community, communities))
    return {name for name in names if _plain_community(name) in wanted}


def _plain_community(name: str) -> str:
    return re.sub("^/?r/", "", name.strip().casefold())
