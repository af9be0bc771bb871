"""`harken.train`: train a model on labelled posts."""

from __future__ import annotations

import json
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from harken.api.calls import api_call
from harken.api.model import Model, model_folder

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable, Mapping

    from harken.api.types import Inputs, Location, ReadingOptions
    from harken.jobs.training.options import FitOptions

_MOST_SEED = 2**31 - 1


def train(
    inputs: Inputs,
    *,
    recipe: Location | None = None,
    levels: Iterable[object] | None = None,
    labels: Inputs | None = None,
    folds: int | str | None = None,
    group_by: Hashable | Iterable[Hashable] | None = None,
    settings: Mapping[str, object] | None = None,
    min_recall: float | None = None,
    seed: int = 0,
    store: Location | None = None,
    affect: Location | None = None,
    backbone: Location | None = None,
    checkpoints: Location | None = None,
    days: int | None = None,
    moments: Model | Location | None = None,
    unlabelled: Inputs | None = None,
    workers: int = 1,
    actors: int | None = None,
    gpus_per_actor: float | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Cross-validate a recipe on labelled posts, and then fit a calibrated model on all of them.

    `inputs` is a DataFrame with a text and a label, or anything else that `harken.read` takes.
    `levels` lists the labels from the least urgent to the most. `labels` is a table of labels by
    id or by author. `recipe` is a name or a TOML file, and `settings` changes it, as in
    `{"estimator.c": 0.5}`. `folds` is a number, a column, "loo" or "holdout", and `group_by`
    names the columns that no fold may split. The other keywords are the options of the
    `harken train` command, and those of `harken.read`.

    A quick recipe trains in this process, with no Ray. A transformer, several workers or a
    RAY_ADDRESS make it a Ray job, as `harken.score` is. The model is not saved until `save`.
    """
    paths = (recipe, store, affect, backbone, checkpoints, moments)
    with api_call(*paths, writes=True) as call, ExitStack() as folders:
        from harken.api import arguments
        from harken.api.child import run_job
        from harken.corpus.errors import UsageError
        from harken.corpus.reading.containers.frame import column_name
        from harken.jobs import train as verb
        from harken.jobs.training.options import FitOptions, LabelOptions

        locations = arguments.as_inputs("inputs", inputs)
        label_tables = arguments.as_inputs("labels", labels)
        unlabelled_posts = arguments.as_inputs("unlabelled", unlabelled)
        call.keep_verbatim(locations, label_tables, unlabelled_posts)
        if not locations:
            raise UsageError("`inputs` is empty. Give it a DataFrame or a path.")
        arguments.check_number("min_recall", min_recall, least=0, most=1, whole=False)
        arguments.check_number("seed", seed, least=0, most=_MOST_SEED)
        arguments.check_number("days", days, least=1)
        arguments.check_number("workers", workers, least=1)

        recipe_name = arguments.optional_path("recipe", recipe)
        label_options = LabelOptions(
            labels=label_tables,
            group_by=[column_name(name) for name in arguments.as_list(group_by)],
            store=arguments.optional_path("store", store),
        )
        fit = FitOptions(
            levels=None if levels is None else _joined(levels),
            folds=None if folds is None else str(folds),
            backbone=arguments.optional_path("backbone", backbone),
            checkpoints=arguments.optional_path("checkpoints", checkpoints),
            days=None if days is None else int(days),
            moments=None if moments is None else model_folder(moments, folders),
            min_recall=None if min_recall is None else float(min_recall),
            changes=[f"{path}={_as_toml(value)}" for path, value in (settings or {}).items()],
            affect=arguments.optional_path("affect", affect),
            seed=int(seed),
        )
        placement = arguments.as_placement(actors, gpus_per_actor)
        is_placed = workers > 1 or actors is not None or gpus_per_actor is not None
        needs_ray = is_placed or _names_a_cluster() or _is_slow(recipe_name, fit)
        job = partial(
            verb.train,
            locations,
            None,
            recipe=recipe_name,
            reading=arguments.as_read_options(reading),
            labels=label_options,
            fit=fit,
            workers=workers,
            unlabelled=unlabelled_posts,
            placement=replace(placement, in_process=not needs_ray),
        )
        result = run_job(job) if needs_ray else job()

        call.note_rejects(result.account.rejected, result.account.rejects)
        call.notes += result.account.notes
        return Model(result.saved)


def _joined(levels: Iterable[object]) -> str:
    """Spell the levels as a column of labels is read, so that 1.0 is the label "1"."""
    from harken.api.arguments import as_list

    spelled = (
        f"{level:g}" if isinstance(level, float) else str(level) for level in as_list(levels)
    )
    return ",".join(spelled)


def _as_toml(value: Any) -> str:
    """Spell a setting's value. JSON's strings, numbers and lists are TOML too."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, ensure_ascii=False, default=plain)


def _names_a_cluster() -> bool:
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


def _is_slow(recipe: str | None, fit: FitOptions) -> bool:
    """Say whether the recipe fine-tunes a transformer. The default recipes do not."""
    from harken.models.recipes.files import own_level, read_recipe

    if recipe is None:
        return False
    settings = fit.settings()
    return read_recipe(recipe, settings, own_level(recipe, settings)).is_slow
