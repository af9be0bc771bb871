"""A trained model: examples in, and each one's probabilities, risk and label out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harken.corpus.schema import full_text
from harken.corpus.units import Input
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.examples import MOMENTS, Examples, Rows
from harken.featurize.part import Matrix
from harken.featurize.text.language import has_foreign_sentence, is_foreign
from harken.models.calibration import Calibrator, risk
from harken.models.levels import UNSURE
from harken.models.pipeline import Pipeline
from harken.models.recipes.schema import Recipe

_ENGLISH_SHARE, _ENGLISH_SAMPLE = 0.8, 500
_POSTS_FOR_LANGUAGE = 20


@dataclass(frozen=True)
class Prediction:
    probabilities: Matrix
    called: Rows
    labels: list[str]
    """The called level's name, or `unsure`."""

    @property
    def risk(self) -> Matrix:
        return risk(self.probabilities)


@dataclass(frozen=True)
class Model:
    pipeline: Pipeline
    levels: list[str]
    decision: Calibrator
    english_only: bool
    """Whether it learned from English alone, and so cannot call other languages."""
    moments: "Model | None" = None
    """A model of timelines, whose probabilities for each post this one reads."""

    @property
    def recipe(self) -> Recipe:
        return self.pipeline.recipe

    @property
    def reads(self) -> set[Input]:
        return self.recipe.reads | (self.moments.reads if self.moments else set())

    def probabilities(self, extracts: Extracts) -> Matrix:
        return self.decision.probabilities(self.pipeline.predict_log_proba(extracts))

    def predict(self, extracts: Extracts, logs: Matrix = None) -> Prediction:
        """`logs` are the pipeline's, if they were computed elsewhere."""
        logs = self.pipeline.predict_log_proba(extracts) if logs is None else logs
        probabilities, examples = self.decision.probabilities(logs), extracts.examples
        called = self.decision.call(probabilities)
        called = with_short_replies(called, self.recipe, examples, len(self.levels))
        doubts = [view.block.alarms(extracts[view]) for view in self.recipe.views]
        doubted = np.any([*doubts, probabilities[:, 0] < self.recipe.unsure_below], axis=0)
        unsure = doubted & (called == 0)
        if self.english_only:
            unsure |= self._foreign(examples, called)
        labels = [UNSURE if own else self.levels[c] for own, c in zip(unsure, called, strict=True)]
        return Prediction(probabilities, called, labels)

    def _foreign(self, examples: Examples, called: Rows) -> Sequence[Any]:
        if self.recipe.level != "author":
            return [
                is_foreign(text, surely=own > 0) or (own == 0 and has_foreign_sentence(text))
                for text, own in zip(examples.texts(), called, strict=True)
            ]
        # Nearly everyone who posts much has some sentence that passes for another language.
        start = np.maximum(examples.start, examples.stop - _POSTS_FOR_LANGUAGE)
        latest = replace(examples, start=start)
        return [
            np.mean([is_foreign(full_text(*post), own > 0) for post in posts]) >= 0.5
            for posts, own in zip(
                map(zip, *map(latest.each, ("title", "text"))), called, strict=True
            )
        ]


def with_moments(authors: Examples, moments: Model | None) -> Examples:
    """With the column of what a model of timelines says of each of their posts."""
    posts = authors.posts.select([name for name in authors.posts.column_names if name != MOMENTS])
    if moments is None:
        return replace(authors, posts=posts)
    units = pc.binary_join_element_wise(posts["unit"], pc.fill_null(posts["timeline"], ""), "\0")
    order = pc.sort_indices(units).to_numpy()
    timelines = posts.drop_columns("unit").append_column("unit", units).take(order)
    said = moments.probabilities(Extracts(Examples.of(timelines, "timeline")))[order.argsort()]
    return replace(authors, posts=posts.append_column(MOMENTS, pa.array(list(said))))


def mostly_english(examples: Examples) -> bool:
    texts = examples[:: max(1, len(examples) // _ENGLISH_SAMPLE)].texts()
    return sum(not is_foreign(text) for text in texts) >= _ENGLISH_SHARE * len(texts)


def with_short_replies(called: Rows, recipe: Recipe, examples: Examples, classes: int) -> Rows:
    """The rule of Wang, Wan and Paris (2016): sympathy is brief."""
    if not recipe.short_reply:
        return called
    brief = [0 < len(text.split()) < recipe.short_reply for text in examples.texts("first reply")]
    return np.where(brief, classes - 1, called)
