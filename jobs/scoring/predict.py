"""Give a store's posts the predictions that they lack, from cached features."""

import pickle
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from harken.corpus.io.database import database
from harken.corpus.io.scratch import scratch
from harken.corpus.store.appender import Appender
from harken.corpus.store.format import PREDICTIONS
from harken.corpus.store.predictions import ChosenModel, StalePosts, find_stale
from harken.corpus.store.store import Store
from harken.jobs.output.terminal import counting
from harken.jobs.runtime.batch_file import BatchFile
from harken.jobs.runtime.connection import connected
from harken.jobs.runtime.model_actors import ROWS, WORTH_A_POOL, through_model
from harken.jobs.scoring.store_models import load_chosen

if TYPE_CHECKING:
    from harken.models.model import Model

# Fewer are done here before Ray's workers could start.
POSTS_WORTH_RAY = 5000


def predict(store: Store, choice: ChosenModel, ray: ExitStack, commit_seconds: float) -> int:
    """How many predictions were made."""
    with database() as db:
        stale = find_stale(db, store, choice)
        if not stale.count:
            return 0
        model = load_chosen(store, choice).model
        results = _results(stale, model, ray)
        appender = Appender(store.table("predictions").extend, commit_seconds)
        appender.drain(counting("Labelling", results, stale.count))
    return appender.rows


def is_worth_ray(model: "Model", posts: int) -> bool:
    return posts >= (WORTH_A_POOL if model.recipe.is_slow else POSTS_WORTH_RAY)


def _results(stale: StalePosts, model: "Model", ray: ExitStack) -> Iterator[tuple[int, pa.Table]]:
    work = partial(_predictions, stale.choice.model)
    if not is_worth_ray(model, stale.count):
        return map(partial(work, model), stale.units())
    ray.enter_context(connected())
    from harken.jobs.runtime.tasks import map_tasks

    if not model.recipe.is_slow:
        return map_tasks(work, model, stale.units())
    pickles = map(pickle.dumps, stale.units(ROWS))
    blocks = BatchFile.written(ray.enter_context(scratch()) / "posts", pickles)
    return through_model(partial(work, model), blocks, model.pipeline)


def _predictions(name: str, model: "Model", posts: pa.Table) -> tuple[int, pa.Table]:
    from harken.featurize.blocks.extracts import Extracts
    from harken.featurize.examples import Examples
    from harken.models.model import with_moments

    examples = with_moments(Examples.of(posts, model.recipe.level), model.moments)
    examples = examples[np.flatnonzero(examples.last("is_stale"))]
    said = model.predict(Extracts(examples))
    columns = [[name] * len(examples), examples.last("inputs"), said.labels, said.risk.tolist()]
    return posts.num_rows, pa.table([*columns, said.probabilities.tolist()], schema=PREDICTIONS)
