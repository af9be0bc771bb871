"""Give a store's posts the predictions that they lack, from their stored features."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from harken.corpus.io.database import database
from harken.corpus.store.appender import Appender
from harken.corpus.store.format import PREDICTIONS
from harken.corpus.store.predictions import ChosenModel, find_stale
from harken.corpus.store.store import Store
from harken.jobs.output.terminal import counting, progress
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.store_models import load_chosen

if TYPE_CHECKING:  # A night with nothing new imports no model, which would take a second.
    from harken.models.executor import Executor
    from harken.models.model import Model
    from harken.models.recipes.schema import Recipe


def predict(store: Store, chosen: ChosenModel, session: Session, commit_seconds: float) -> int:
    """Label what waits for this model of the store, and say how many predictions that made."""
    with database() as db:
        stale = find_stale(db, store, chosen)
        if not stale.count:
            return 0
        from harken.models.executor import SLOW_BATCH_ROWS

        model = load_chosen(store, chosen).model
        executor = executor_for_predicting(session, model.recipe, stale.count)
        work = partial(_predictions, chosen.model)
        if model.recipe.is_slow:
            batches = stale.units(SLOW_BATCH_ROWS)
            results = executor.scan(partial(work, model), batches, model.pipeline)
        else:
            results = executor.map(work, model, stale.units())
        appender = Appender(store.table("predictions").extend, commit_seconds)
        appender.drain(counting("Labelling", results, stale.count))
    return appender.rows


def executor_for_predicting(session: Session, recipe: "Recipe", posts: int) -> "Executor":
    """Choose Ray if there are enough posts to pay for its start, and otherwise this process."""
    from harken.models.executor import Executor, is_worth_ray

    if is_worth_ray(recipe, posts) and not session.placement.in_process:
        return session.ray()
    return Executor(progress=progress)


def _predictions(fingerprint: str, model: "Model", posts: pa.Table) -> tuple[int, pa.Table]:
    from harken.featurize.blocks.extracts import Extracts
    from harken.featurize.examples import Examples
    from harken.models.model import with_moments

    examples = with_moments(Examples.of(posts, model.recipe.level), model.moments)
    examples = examples[np.flatnonzero(examples.last("is_stale"))]
    prediction = model.predict(Extracts(examples))
    columns = {
        "model": [fingerprint] * len(examples),
        "inputs": examples.last("inputs"),
        "label": prediction.labels,
        "risk": prediction.risk.tolist(),
        "probabilities": prediction.probabilities.tolist(),
    }
    return posts.num_rows, pa.table(columns, schema=PREDICTIONS)
