"""Encode a study's examples, and extract their blocks once for all folds and trials."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harken.corpus.errors import UsageError
from harken.featurize.blocks.extracts import Extracts, View, one_below_another
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.store_models import fits
from harken.jobs.training.feature_cache import cache_for, with_features
from harken.jobs.training.forecasters import Timelines, train_forecasters
from harken.jobs.training.labelled import Dataset
from harken.models.executor import Executor
from harken.models.model import with_moments
from harken.models.recipes.files import to_toml
from harken.models.recipes.schema import Recipe, all_views
from harken.models.validation.study import Study

_POSTS_IN_A_TASK = 500


def extract_study(
    study: Study,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    session: Session,
    executor: Executor,
    timelines: Timelines | None = None,
) -> Study:
    """Give the study all that the recipes need. Any forecasters learn from the `timelines`."""
    reads = {name for recipe in recipes for name in recipe.reads}
    if dataset.incumbent:  # The store's model will be tried on these examples too.
        reads.update(dataset.incumbent[1].reads)

    examples = study.examples
    if "encoder" in reads:
        posts, encoded = with_features(examples.posts, cache_for(dataset, session), session)
        dataset.account.encoded += encoded
        examples = replace(examples, posts=posts)
    if dataset.moments:
        if not fits(dataset.moments, dataset.affect):
            raise UsageError("--moments was trained with another affect model than this run's.")
        examples = with_moments(examples, dataset.moments.model)

    pretrained = study.extracts.pretrained
    if timelines:
        pretrained = pretrained | train_forecasters(timelines, dataset, recipes, session, executor)
    extracts = extract(examples, all_views(recipes), executor)
    return replace(study, extracts=replace(extracts, pretrained=pretrained))


def extract(examples: Examples, views: Sequence[View], executor: Executor) -> Extracts:
    """Extract each view of the examples, some hundreds of posts at a time."""
    # An author may have one post or many thousands.
    _, starts = np.unique(examples.bounds[:-1] // _POSTS_IN_A_TASK, return_index=True)
    slices = list(map(slice, starts, [*starts[1:], len(examples)]))
    parts: list[list[Matrix]] = []
    with executor.progress("Extracting", "examples", len(examples)) as show:
        for part in executor.map(_extract, (examples, views), slices):
            show(slices[len(parts)].stop)
            parts.append(part)
    matrices = map(one_below_another, zip(*parts, strict=True))
    keys = (view.extraction for view in views)
    return Extracts(examples, dict(zip(keys, matrices, strict=True)))


def run_fingerprint(study: Study, dataset: Dataset, recipe: Recipe, *others: object) -> str:
    """Hash a recipe with an extracted study, so that only the same run resumes from another."""
    posts = study.examples.posts
    is_encoded = "embeddings" in posts.column_names
    read = posts.select(["digest", "created_at", "metadata", "replies", "label", "timeline"])
    weights = [value for state in study.extracts.pretrained.values() for value in state.values()]
    facts = [
        to_toml(recipe),
        dataset.affect.description.fingerprint if is_encoded else None,
        study.levels,
        study.seed,
        study.min_recall,
        *others,
        study.y.tolist(),
        study.folds.fold.tolist(),
        read.to_pylist(),
        dataset.moments.fingerprint if dataset.moments else None,
        *(zlib.crc32(bytes(value)) for value in weights),
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _extract(shared: tuple[Examples, Sequence[View]], rows: slice) -> list[Matrix]:
    examples, views = shared
    part = examples[rows]
    return [view.extract(part) for view in views]
