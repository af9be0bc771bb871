"""Predict each example's probabilities, risk and label with a trained model."""

from dataclasses import dataclass, replace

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

_ENGLISH_SHARE = 0.8
_ENGLISH_SAMPLE = 500
_POSTS_FOR_LANGUAGE = 20


@dataclass(frozen=True)
class Prediction:
    """A prediction holds each example's probabilities, called level and label."""

    probabilities: Matrix
    called: Rows
    labels: list[str]
    """Each label is the called level's name, or `unsure`."""

    @property
    def risk(self) -> Matrix:
        """Return each example's expected level, from 0 to 1."""
        return risk(self.probabilities)


@dataclass(frozen=True)
class Model:
    """A model is a fitted pipeline, with the names of its levels and its calibrator."""

    pipeline: Pipeline
    levels: list[str]
    decision: Calibrator
    english_only: bool
    """A model that learned from English alone cannot call other languages."""
    moments: "Model | None" = None
    """A model of authors may read this model of timelines' probabilities for each post."""

    @property
    def recipe(self) -> Recipe:
        """Return the recipe that the model was fitted from."""
        return self.pipeline.recipe

    @property
    def reads(self) -> set[Input]:
        """Return the inputs that the model needs beside the posts' own columns."""
        return self.recipe.reads | (self.moments.reads if self.moments else set())

    def probabilities(self, extracts: Extracts) -> Matrix:
        """Predict each example's calibrated probability of each level."""
        return self.decision.probabilities(self.pipeline.predict_log_proba(extracts))

    def predict(self, extracts: Extracts, logs: Matrix = None) -> Prediction:
        """Predict and label the examples.

        Pass the pipeline's log-probabilities as `logs` if they were computed elsewhere.
        """
        if logs is None:
            logs = self.pipeline.predict_log_proba(extracts)
        probabilities = self.decision.probabilities(logs)
        called = self.decision.call(probabilities)
        called = with_short_replies(called, self.recipe, extracts.examples, len(self.levels))

        alarms = [view.block.alarms(extracts[view]) for view in self.recipe.views]
        in_doubt = np.any([*alarms, probabilities[:, 0] < self.recipe.unsure_below], axis=0)
        unsure = in_doubt & (called == 0)
        if self.english_only:
            find_foreign = _foreign_authors if self.recipe.level == "author" else _foreign_posts
            unsure |= find_foreign(extracts.examples, called)
        labels = [
            UNSURE if is_unsure else self.levels[level]
            for is_unsure, level in zip(unsure, called, strict=True)
        ]
        return Prediction(probabilities, called, labels)


def _foreign_posts(examples: Examples, called: Rows) -> list[bool]:
    """Mark posts in another language. At the lowest level, one foreign sentence is enough."""
    return [
        is_foreign(text, surely=level > 0) or (level == 0 and has_foreign_sentence(text))
        for text, level in zip(examples.texts(), called, strict=True)
    ]


def _foreign_authors(examples: Examples, called: Rows) -> list[bool]:
    """Mark authors with half or more of their latest posts in another language.

    Nearly everyone who posts much has some sentence that passes for another language.
    """
    start = np.maximum(examples.start, examples.stop - _POSTS_FOR_LANGUAGE)
    latest = replace(examples, start=start)
    foreign = []
    for titles, bodies, level in zip(
        latest.each("title"), latest.each("text"), called, strict=True
    ):
        texts = map(full_text, titles, bodies)
        foreign.append(bool(np.mean([is_foreign(text, surely=level > 0) for text in texts]) >= 0.5))
    return foreign


def with_moments(authors: Examples, moments: Model | None) -> Examples:
    """Add the column of each post's probabilities under a model of timelines, if there is one."""
    posts = authors.posts.select([name for name in authors.posts.column_names if name != MOMENTS])
    if moments is None:
        return replace(authors, posts=posts)
    units = pc.binary_join_element_wise(posts["unit"], pc.fill_null(posts["timeline"], ""), "\0")
    order = pc.sort_indices(units).to_numpy()
    timelines = posts.drop_columns("unit").append_column("unit", units).take(order)
    probabilities = moments.probabilities(Extracts(Examples.of(timelines, "timeline")))
    column = pa.array(list(probabilities[order.argsort()]))
    return replace(authors, posts=posts.append_column(MOMENTS, column))


def mostly_english(examples: Examples) -> bool:
    """Tell whether most of an evenly spaced sample of the examples is in English."""
    texts = examples[:: max(1, len(examples) // _ENGLISH_SAMPLE)].texts()
    return sum(not is_foreign(text) for text in texts) >= _ENGLISH_SHARE * len(texts)


def with_short_replies(called: Rows, recipe: Recipe, examples: Examples, classes: int) -> Rows:
    """Call the top level where the first reply is short, if the recipe asks for that.

    This is the rule of Wang, Wan and Paris (2016): sympathy is brief.
    """
    if not recipe.short_reply:
        return called
    brief = [0 < len(text.split()) < recipe.short_reply for text in examples.texts("first reply")]
    return np.where(brief, classes - 1, called)
