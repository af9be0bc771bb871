"""Choose where a training job's work runs: in this process, or on Ray."""

from collections.abc import Sequence
from dataclasses import replace

from joblib import cpu_count

from harken.jobs.output.terminal import progress
from harken.jobs.runtime.session import Session
from harken.jobs.training.labelled import Dataset
from harken.models.context import Context
from harken.models.executor import Executor, is_worth_ray
from harken.models.recipes.schema import Recipe
from harken.models.saving.folder import UNFINISHED


def choose_executor(
    session: Session,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    *,
    workers: int,
    checkpoints: str | None,
    out: str | None,
    has_much_to_do: bool = False,
) -> Executor:
    """Choose this process for a quick recipe on one machine, and otherwise reach Ray.

    Unfinished fits are kept at `checkpoints`, or else inside `out`.
    """
    can_share = any(r.is_slow or (r.parallel and session.on_cluster) for r in recipes)
    if workers > 1 and not can_share:
        dataset.account.note_on_model(
            "one worker fitted it: only transformers, and XGBoost on a cluster, use more"
        )

    posts = int(dataset.examples.sizes.sum())
    is_slow = any(recipe.is_slow or is_worth_ray(recipe, posts) for recipe in recipes)
    if session.placement.in_process or not (is_slow or has_much_to_do or session.on_cluster):
        return Executor(context=Context(threads=cpu_count()), progress=progress)

    checkpoints = checkpoints or f"{out or session.scratch()}/{UNFINISHED}"
    executor = replace(session.ray(), workers=workers, checkpoints=checkpoints)
    for recipe in recipes:
        executor.check_workers(recipe)
    return executor
