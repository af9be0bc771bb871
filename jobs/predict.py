"""Give a store's posts the predictions that they lack, from cached features."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corpus.store.appender import Appender
from corpus.store.database import database
from corpus.store.predictions import Choice, stale
from corpus.store.store import Store
from corpus.store.tables import PREDICTIONS
from jobs.cluster import connected
from jobs.model_choice import folder_of, load_model
from jobs.terminal import progress

if TYPE_CHECKING:
    from models.model import Model

# Fewer are done here before Ray's workers could start.
POSTS_WORTH_RAY = 5000


def predict(store: Store, choice: Choice, ray: ExitStack, commit_seconds: float) -> int:
    """How many predictions were made."""
    with database() as db:
        count, units = stale(db, store, choice)
        if not count:
            return 0
        work = partial(_predictions, choice.model)
        model = load_model(folder_of(store, choice)).model
        results: Iterator[tuple[int, pa.Table]] = map(partial(work, model), units)
        if count >= POSTS_WORTH_RAY:
            ray.enter_context(connected())
            from jobs.tasks import map_tasks

            results = map_tasks(work, model, units)
        appender = Appender(store.table("predictions").extend, commit_seconds)
        appender.drain(_shown(results, count))
    return appender.rows


def _shown(results: Iterator[tuple[int, pa.Table]], count: int) -> Iterator[pa.Table]:
    with progress("Labelling", "posts", count) as show:
        done = 0
        for posts, rows in results:
            show(done := done + posts)
            yield rows


def _predictions(name: str, model: "Model", posts: pa.Table) -> tuple[int, pa.Table]:
    from featurize.examples import Examples
    from featurize.extracts import Extracts
    from models.model import with_moments

    examples = with_moments(Examples.of(posts, model.recipe.level), model.moments)
    examples = examples[np.flatnonzero(examples.last("is_stale"))]
    said = model.predict(Extracts(examples))
    columns = [[name] * len(examples), examples.last("inputs"), said.labels, said.risk.tolist()]
    return posts.num_rows, pa.table([*columns, said.probabilities.tolist()], schema=PREDICTIONS)
