"""Stream posts through the pool of encoder actors."""

import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import torch
from ray import cloudpickle

from corpus.reading.batch import Reject
from corpus.schema import full_text
from corpus.store.spool import Spool, read_spool
from corpus.store.tables import STORED
from featurize.affect import AffectModel
from jobs.attempts import attempt
from jobs.block_file import BLOCKS_IN_A_PART
from jobs.pool import through_actors
from jobs.pool_size import Size

_CRASHES_OF_A_POST, _CRASHES_OF_A_BLOCK = 2, 12
_CRASHED, _FAILED = "it crashed the encoder twice", "the encoder fails on it"
_PLAIN = "A plain text."
_Scored = tuple[pa.Table, list[Reject]]


def score_posts(posts: Spool, model: AffectModel) -> Iterator[_Scored]:
    """The posts as rows for the store, and those on which the model fails, in no set order."""
    packed = cloudpickle.dumps(model)
    size = Size.for_network(posts.rows, posts.bytes, len(packed))
    rows = math.ceil(posts.rows * size.block_bytes / posts.bytes)
    parts = [
        partial(_blocks, posts.path, rows, own) for own in posts.parts(BLOCKS_IN_A_PART * rows)
    ]
    return through_actors(partial(_start, packed), parts, size, _CRASHES_OF_A_BLOCK)


def _blocks(path: Path, rows: int, groups: list[int]) -> Iterator[tuple[str, pa.Table]]:
    return ((uuid.uuid4().hex, posts) for posts in read_spool(path, rows, groups))


def _start(packed: bytes, size: Size) -> Callable[[tuple[str, pa.Table]], _Scored]:
    torch.set_num_threads(size.threads)
    return partial(_isolating, cloudpickle.loads(packed).to(size.device))


def _isolating(model: AffectModel, block: tuple[str, pa.Table]) -> _Scored:
    """A block that has failed, or has ended two actors, is scored post by post.

    One may have gone with its node, through no fault of the block's.
    """
    key, posts = block
    with attempt(key) as crashes:
        if crashes < 2:
            with suppress(Exception):
                return _score(model, posts), []
        scored, rejects = [STORED.empty_table()], []
        # A rejected post's count stands until the block is through, or two would take turns.
        with ExitStack() as counts:
            for row, post in enumerate(posts.select(["file", "line"]).to_pylist()):
                with ExitStack() as own:
                    if is_fatal := own.enter_context(attempt(f"{key} {row}")) >= _CRASHES_OF_A_POST:
                        counts.push(own.pop_all())
                    else:
                        with suppress(Exception):
                            scored.append(_score(model, posts[row : row + 1]))
                            continue
                model([_PLAIN])  # If this fails too, the fault is the model's, and ends the job.
                rejects.append(Reject(**post, reason=_CRASHED if is_fatal else _FAILED))
    return pa.concat_tables(scored), rejects


def _score(model: AffectModel, posts: pa.Table) -> pa.Table:
    texts = list(map(full_text, posts["title"].to_pylist(), posts["text"].to_pylist()))
    features = model(texts).to_arrow()
    affect, now = model.description.fingerprint, datetime.now(UTC)
    provenance = [pa.repeat(affect, len(texts)), pa.repeat(now, len(texts))]
    kept = posts.drop_columns(["file", "line"])
    return pa.table([*kept.columns, *features.columns, *provenance], schema=STORED)
