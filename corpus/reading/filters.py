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


def in_communities(columns: Columns, options: ReadOptions) -> tuple[Columns, Counter[str]]:
    """Drop other communities' rows before any work is spent on them, and count them."""
    if not options.communities:
        return columns, Counter()
    names = [str(name or "") for name in columns.get("community") or [""] * len(columns["line"])]
    wanted = wanted_communities(set(names), options.communities)
    # A row that is no post, or cannot be read, keeps its own reason.
    rows = zip_longest(names, columns.get("skip", ()), columns.get("reject", ()))
    keep = [name in wanted or bool(skip or reject) for name, skip, reject in rows]
    mask = pa.array(keep, pa.bool_())
    kept = {
        field: values.filter(mask) if isinstance(values, pa.Array) else list(compress(values, keep))
        for field, values in columns.items()
    }
    return kept, +Counter({_ELSEWHERE: len(keep) - sum(keep)})


def narrow(batch: Batch, options: ReadOptions) -> Batch:
    if options.communities:
        names = set(batch.posts["community"].unique().drop_null().to_pylist())
        wanted = wanted_communities(names, options.communities)
        is_wanted = pc.is_in(batch.posts["community"], pa.array(wanted, pa.string()))
        batch.skip(pc.invert(is_wanted), _ELSEWHERE)
    if options.since or options.before:
        batch.skip(
            batch.posts["created_at"].is_null(), "no time to compare with --since or --until"
        )
    if options.since:
        batch.skip(pc.less(batch.posts["created_at"], options.since), "before --since")
    if options.before:
        batch.skip(pc.greater_equal(batch.posts["created_at"], options.before), "after --until")
    if options.sample < 1:
        # By id, so that each run takes the same posts and a larger sample holds a smaller one.
        draws = (hashlib.sha256(own.encode()).digest()[:4] for own in batch.posts["id"].to_pylist())
        outside = [int.from_bytes(draw) >= options.sample * 2**32 for draw in draws]
        batch.skip(pa.array(outside, pa.bool_()), "outside the sample")
    return batch


def wanted_communities(names: set[str], communities: Sequence[str]) -> set[str]:
    def plain(name: str) -> str:
        return re.sub("^/?r/", "", name.strip().casefold())

    given = set(map(plain, communities))
    return {name for name in names if plain(name) in given}
