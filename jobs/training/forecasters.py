"""Train the forecasters of recipes for timelines on timelines that have no labels."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.corpus.training_sets.eligible import sample_timelines
from harken.featurize.examples import Examples
from harken.featurize.part import Learned
from harken.jobs.runtime.session import Session
from harken.jobs.training.feature_cache import cache_for, with_features
from harken.jobs.training.labelled import Dataset
from harken.jobs.training.options import SelfTrainingOptions
from harken.jobs.training.unlabelled_input import read_beside
from harken.models.estimators.forecaster import Anomaly
from harken.models.executor import Executor
from harken.models.recipes.schema import Recipe

_MOST_POSTS = 100_000
_FEWEST_POSTS = 100


@dataclass(frozen=True)
class Timelines:
    """Unlabelled timelines. None is a labelled author's, so one forecaster serves every fold."""

    posts: pa.Table
    stores: list[Store]


def read_timelines(
    dataset: Dataset, recipes: Sequence[Recipe], options: SelfTrainingOptions, session: Session
) -> Timelines | None:
    """Read `--unlabeled` as timelines, unless the recipes are for posts and so self-train."""
    if not options.unlabeled or dataset.unit == "post":
        return None
    if not forecasters(recipes) or options.settings():
        raise UsageError(
            "Self-training takes a recipe for posts. With any other, --unlabeled only teaches "
            "the forecaster of an anomaly block, such as that of moments-lr."
        )

    given = read_beside(dataset, options, session)
    labelled = dataset.examples.posts
    posts = sample_timelines(given.posts, given.excluded, labelled, given.stores, _MOST_POSTS)
    if len(posts) < _FEWEST_POSTS:
        raise UsageError(
            f"--unlabeled has {len(posts)} posts in timelines of authors without labels, and "
            f"a forecaster needs {_FEWEST_POSTS}. Without it, it learns from INPUT's timelines."
        )
    note = f"the forecaster learned from {len(posts):,} posts of unlabelled timelines"
    dataset.account.notes.append(note)
    return Timelines(posts, given.stores)


def train_forecasters(
    timelines: Timelines,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    session: Session,
    executor: Executor,
) -> dict[str, Learned]:
    """Train each of the recipes' forecasters, and give its state by its source."""
    cache = cache_for(dataset, session, stores=timelines.stores)
    posts, encoded = with_features(timelines.posts, cache, session)
    dataset.account.encoded += encoded

    states = {}
    for source, block in forecasters(recipes).items():
        fit = block.forecasting(block.extract(Examples.of(posts, "timeline")))
        executor.with_every_worker().train(fit, f"forecaster-{uuid.uuid4().hex}")
        states[source] = block.state_after(fit)
    return states


def forecasters(recipes: Sequence[Recipe]) -> dict[str, Anomaly]:
    """Find the recipes' blocks that hold a forecaster, by their source."""
    blocks = (block for recipe in recipes for block in recipe.all_blocks)
    return {block.source: block for block in blocks if isinstance(block, Anomaly)}
