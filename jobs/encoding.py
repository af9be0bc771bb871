"""Stream posts through the pool of encoder actors."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import torch
from ray import cloudpickle

from corpus.schema import full_text
from corpus.store.spool import Spool, read_spool
from corpus.store.tables import STORED
from featurize.affect import AffectModel
from jobs.pool import Size, through_actors


def score_posts(posts: Spool, model: AffectModel) -> Iterator[pa.Table]:
    """The posts as rows for the store, in no set order."""
    packed = cloudpickle.dumps(model)
    size = Size.for_network(posts.rows, posts.bytes, len(packed))
    blocks = partial(read_spool, posts.path, math.ceil(posts.rows * size.block_bytes / posts.bytes))
    return through_actors(partial(_start, packed), blocks, size)


def _start(packed: bytes, size: Size) -> Callable[[pa.Table], pa.Table]:
    torch.set_num_threads(size.threads)
    return partial(_score, cloudpickle.loads(packed).to(size.device))


def _score(model: AffectModel, posts: pa.Table) -> pa.Table:
    texts = list(map(full_text, posts["title"].to_pylist(), posts["text"].to_pylist()))
    features = model(texts).to_arrow()
    affect, now = model.description.fingerprint, datetime.now(UTC)
    provenance = [pa.repeat(affect, len(texts)), pa.repeat(now, len(texts))]
    return pa.table([*posts.columns, *features.columns, *provenance], schema=STORED)
