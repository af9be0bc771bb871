"""Give posts their features: in encoder actors or, if they are few, without Ray."""

import math
import pickle
from collections.abc import Callable, Generator, Iterator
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
from harken.jobs.runtime.batch_file import BATCHES_IN_A_PART
from harken.jobs.runtime.child_process import in_subprocess
from harken.jobs.runtime.gpus import hide_unusable_gpus
from harken.jobs.runtime.resources import PoolSize

if TYPE_CHECKING:  # The processes that read and tokenise import this file, and need none of these.
    from harken.featurize.encoder.affect import AffectModel
    from harken.jobs.runtime.session import Session
    from harken.jobs.scoring.affect_choice import AffectChoice

# Less is scored in about the time that Ray and its actors take to start.
_BYTES_WORTH_ACTORS = 250_000
# As it starts, an actor has the pickle, the model, and the copy that is tuned to its device.
_COPIES_OF_THE_MODEL = 3
_POSTS_AT_A_TIME = 256
_CRASHES_OF_A_POST = 2
_CRASHES_OF_A_BATCH = 12

_Scored = tuple[pa.Table, list[Reject]]


@dataclass(frozen=True)
class _Batch:
    posts: pa.Table
    windowed: Windowed | None = None
    """The posts' tokens, if CPUs have made them for a GPU."""


def needs_actors(posts: Spool, session: "Session") -> bool:
    """Say whether these posts go to Ray's actors. On a cluster even a few do."""
    if session.placement.in_process:
        return False
    is_large = posts.bytes > _BYTES_WORTH_ACTORS
    return is_large or session.on_cluster or session.placement.asks_for_actors


def score_posts(
    posts: Spool, choice: "AffectChoice", session: "Session"
) -> Generator[_Scored, None, None]:
    """Give batches of posts with their features, and the posts that fail, in no set order.

    If a few posts fail without actors, the actors take them too, and find the one at fault.
    """
    if session.placement.in_process:
        for table in read_spool(posts.path, _POSTS_AT_A_TIME):
            yield _score(choice.tuned_model, _Batch(table)), []
        return

    if not needs_actors(posts, session):
        hide_unusable_gpus()
        batch = _Batch(pa.concat_tables(posts.batches()))
        rows = in_subprocess(partial(_score_alone, choice.model, batch))
        if rows is not None:
            yield rows, []
            return

    yield from _in_actors(posts, choice.model, session)


def _score_alone(model: "AffectModel", batch: _Batch) -> pa.Table:
    import torch

    from harken.featurize.encoder.device import fastest_device

    # torch's own count knows nothing of a container's CPU limit.
    torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))
    return _score(model.to(fastest_device()), batch)


def _in_actors(posts: Spool, model: "AffectModel", session: "Session") -> Iterator[_Scored]:
    ray = session.ray()
    packed = cloudpickle.dumps(model)
    model_bytes = _COPIES_OF_THE_MODEL * len(packed)
    size = ray.pool_size(items=posts.rows, size=posts.bytes, model_bytes=model_bytes)
    rows = math.ceil(posts.rows * size.batch_bytes / posts.bytes)
    parts = [
        partial(_read_batches, posts.path, rows, row_groups)
        for row_groups in posts.parts(BATCHES_IN_A_PART * rows)
    ]
    return ray.through_actors(
        partial(_start_actor, packed),
        parts,
        size,
        most_crashes=_CRASHES_OF_A_BATCH,
        prepare=partial(_tokenised, model.splitter),
    )


def _read_batches(path: Path, rows: int, row_groups: list[int]) -> Iterator[_Batch]:
    return map(_Batch, read_spool(path, rows, row_groups))


def _tokenised(splitter: Splitter, batch: _Batch) -> _Batch:
    return replace(batch, windowed=splitter(texts_of(batch.posts)))


def _start_actor(packed: bytes, size: PoolSize) -> Callable[[_Batch, Attempt], _Scored]:
    import torch

    torch.set_num_threads(size.threads)
    return partial(_score_or_isolate, pickle.loads(packed).to(size.device))


def _score_or_isolate(model: "AffectModel", batch: _Batch, attempt: Attempt) -> _Scored:
    """Score a batch whole or, if it fails or has ended two actors, post by post.

    One actor may have gone with its node, through no fault of the batch's.
    """
    if attempt.crashes < 2:
        with suppress(Exception):
            return _score(model, batch), []

    scored = [_scored_schema(batch).empty_table()]
    rejects = []
    # A rejected post's count stands until the batch is through, or two would take turns.
    with ExitStack() as standing_counts:
        for row, place in enumerate(batch.posts.select(["file", "line"]).to_pylist()):
            with ExitStack() as count:
                if count.enter_context(attempt.at(row)).crashes >= _CRASHES_OF_A_POST:
                    standing_counts.push(count.pop_all())
                    reason = "it crashed the encoder twice"
                else:
                    with suppress(Exception):
                        scored.append(_score(model, _Batch(batch.posts[row : row + 1])))
                        continue
                    reason = "the encoder fails on it"
            model(["A plain text."])  # If this fails too, the model is at fault, and the job ends.
            rejects.append(Reject(**place, reason=reason))
    return pa.concat_tables(scored), rejects


def _score(model: "AffectModel", batch: _Batch) -> pa.Table:
    encodings = model.encode(batch.windowed) if batch.windowed else model(texts_of(batch.posts))
    features = encodings.to_arrow()
    affect = pa.repeat(model.description.fingerprint, len(features))
    scored_at = pa.repeat(datetime.now(UTC), len(features))
    posts = batch.posts.drop_columns(["file", "line"])
    columns = [*posts.columns, *features.columns, affect, scored_at]
    return pa.table(columns, schema=_scored_schema(batch))


def _scored_schema(batch: _Batch) -> pa.Schema:
    posts = batch.posts.drop_columns(["file", "line"])
    return pa.unify_schemas([posts.schema, FEATURES, PROVENANCE])
