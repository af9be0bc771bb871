"""Give posts their features: in a pool of encoder actors or, if they are few, without Ray."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cloudpickle
import pyarrow as pa
from joblib import cpu_count

from harken.corpus.batch import Reject
from harken.corpus.io.spool import Spool, read_spool
from harken.corpus.schema import FEATURES, texts_of
from harken.corpus.store.format import PROVENANCE
from harken.featurize.encoder.windows import Splitter, Windowed
from harken.jobs.runtime.attempts import Attempt
from harken.jobs.runtime.batch_file import BLOCKS_IN_A_PART
from harken.jobs.runtime.child_process import in_subprocess
from harken.jobs.runtime.connection import connected, is_embedded
from harken.jobs.runtime.gpus import hide_unusable_gpus
from harken.jobs.runtime.placement import asked

if TYPE_CHECKING:  # The processes that read and tokenise need no torch.
    from harken.featurize.encoder.affect import AffectModel
    from harken.jobs.runtime.pool_size import PoolSize

# Less is scored in about the time that Ray and its actors take to start.
_BYTES_WORTH_A_POOL = 250_000
# As it starts, an actor has the pickle, the model, and the copy that is tuned to its device.
_COPIES = 3
_CRASHES_OF_A_POST, _CRASHES_OF_A_BLOCK = 2, 12
_CRASHED, _FAILED = "it crashed the encoder twice", "the encoder fails on it"
_PLAIN = "A plain text."
_Scored = tuple[pa.Table, list[Reject]]


@dataclass(frozen=True)
class _Block:
    posts: pa.Table
    windowed: Windowed | None = None
    """If CPUs have tokenised the posts for a GPU."""


def needs_pool(posts: Spool) -> bool:
    """On a cluster, this process may be on a head that is not meant to work."""
    is_asked_for = asked.get().actors or asked.get().gpus_per_actor
    return bool(is_asked_for) or not is_embedded() or posts.bytes > _BYTES_WORTH_A_POOL


def score_posts(posts: Spool, model: "AffectModel", ray: ExitStack) -> Iterator[_Scored]:
    """The posts as rows for the store, and those on which the model fails, in no set order.

    If a few posts fail without the pool, it takes them too, and finds the one at fault.
    """
    if not needs_pool(posts):
        hide_unusable_gpus()
        block = _Block(pa.concat_tables(posts.batches()))
        if (rows := in_subprocess(partial(_score_alone, model, block))) is not None:
            return iter([(rows, [])])
    ray.enter_context(connected())
    from harken.jobs.runtime.actors import through_actors
    from harken.jobs.runtime.pool_size import PoolSize

    packed = cloudpickle.dumps(model)
    size = PoolSize.for_network(posts.rows, posts.bytes, _COPIES * len(packed))
    count = math.ceil(posts.rows * size.block_bytes / posts.bytes)
    parts = [
        partial(_blocks, posts.path, count, own) for own in posts.parts(BLOCKS_IN_A_PART * count)
    ]
    ahead = partial(_tokenised, model.splitter)
    return through_actors(partial(_start, packed), parts, size, _CRASHES_OF_A_BLOCK, ahead)


def _score_alone(model: "AffectModel", block: _Block) -> pa.Table:
    import torch

    from harken.featurize.encoder.device import fastest_device

    torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))
    return _score(model.to(fastest_device()), block)


def _blocks(path: Path, rows: int, groups: list[int]) -> Iterator[_Block]:
    return map(_Block, read_spool(path, rows, groups))


def _tokenised(splitter: Splitter, block: _Block) -> _Block:
    return replace(block, windowed=splitter(texts_of(block.posts)))


def _start(packed: bytes, size: "PoolSize") -> Callable[[_Block, Attempt], _Scored]:
    import torch

    torch.set_num_threads(size.threads)
    return partial(_isolating, pickle.loads(packed).to(size.device))


def _isolating(model: "AffectModel", block: _Block, attempt: Attempt) -> _Scored:
    """A block that has failed, or has ended two actors, is scored post by post.

    One may have gone with its node, through no fault of the block's.
    """
    if attempt.crashes < 2:
        with suppress(Exception):
            return _score(model, block), []
    scored, rejects = [_scored_schema(block).empty_table()], []
    # A rejected post's count stands until the block is through, or two would take turns.
    with ExitStack() as counts:
        for row, post in enumerate(block.posts.select(["file", "line"]).to_pylist()):
            with ExitStack() as own:
                if is_fatal := own.enter_context(attempt.at(row)).crashes >= _CRASHES_OF_A_POST:
                    counts.push(own.pop_all())
                else:
                    with suppress(Exception):
                        scored.append(_score(model, _Block(block.posts[row : row + 1])))
                        continue
            model([_PLAIN])  # If this fails too, the fault is the model's, and ends the job.
            rejects.append(Reject(**post, reason=_CRASHED if is_fatal else _FAILED))
    return pa.concat_tables(scored), rejects


def _score(model: "AffectModel", block: _Block) -> pa.Table:
    windowed = block.windowed
    features = (model.encode(windowed) if windowed else model(texts_of(block.posts))).to_arrow()
    affect, now = model.description.fingerprint, datetime.now(UTC)
    provenance = [pa.repeat(affect, len(features)), pa.repeat(now, len(features))]
    kept = block.posts.drop_columns(["file", "line"])
    return pa.table([*kept.columns, *features.columns, *provenance], schema=_scored_schema(block))


def _scored_schema(block: _Block) -> pa.Schema:
    kept = block.posts.drop_columns(["file", "line"]).schema
    return pa.unify_schemas([kept, FEATURES, PROVENANCE])
