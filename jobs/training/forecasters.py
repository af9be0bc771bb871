"""Train the forecasters of recipes for timelines on unlabelled timelines, through Ray Train."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.corpus.training_sets.eligible import sample_timelines
from harken.featurize.examples import Examples
from harken.featurize.part import Learned
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.training.feature_cache import with_features
from harken.jobs.training.labelled import Account, LabelledSet
from harken.jobs.training.options import SelfTrainingOptions
from harken.jobs.training.unlabelled_input import PoolInput
from harken.models.estimators.forecaster import Anomaly
from harken.models.recipes.schema import Recipe

MOST_POSTS, _FEWEST_POSTS = 100_000, 100


@dataclass(frozen=True)
class Timelines:
    posts: pa.Table
    stores: list[Store]

    @classmethod
    def read(
        cls, labelled: LabelledSet, recipes: Sequence[Recipe], options: SelfTrainingOptions
    ) -> tuple[Self, Account]:
        """No labelled author's timeline is among them, so one forecaster serves every fold."""
        if not forecasters(recipes) or options.changes():
            raise UsageError(
                "Self-training takes a recipe for posts. With any other, --unlabeled only teaches "
                "the forecaster of an anomaly block, such as that of moments-lr."
            )
        with ExitStack() as stack:
            pool = PoolInput.beside(labelled.sources, options, stack)
            paths = pool.arrival.posts.path, pool.excluded
            posts = sample_timelines(*paths, labelled.examples.posts, pool.stores, MOST_POSTS)
            note = f"the forecaster learned from {len(posts):,} posts of unlabelled timelines"
            account = pool.added_to(labelled.account, note)
        if len(posts) < _FEWEST_POSTS:
            raise UsageError(
                f"--unlabeled has {len(posts)} posts in timelines of authors without labels, and "
                f"a forecaster needs {_FEWEST_POSTS}. Without it, it learns from INPUT's timelines."
            )
        return cls(posts, pool.stores), account

    def teach(
        self,
        recipes: Sequence[Recipe],
        keep: str | None,
        affect: AffectChoice,
        ray: ExitStack,
        checkpoints: str,
    ) -> tuple[dict[str, Learned], int]:
        """What each forecaster learned, and how many texts were encoded for that."""
        from harken.jobs.runtime import torch_train as torch_training

        posts, encoded = with_features(self.posts, self.stores, keep, affect, ray)
        learned: dict[str, Learned] = {}
        for key, block in forecasters(recipes).items():
            fit = block.forecasting(block.extract(Examples.of(posts, "timeline")))
            torch_training.train(fit, f"{checkpoints}/forecaster-{uuid.uuid4().hex}", None)
            learned[key] = block.state_after(fit)
        return learned, encoded


def forecasters(recipes: Sequence[Recipe]) -> dict[str, Anomaly]:
    blocks = (block for recipe in recipes for block in recipe.all_blocks)
    return {block.source: block for block in blocks if isinstance(block, Anomaly)}
