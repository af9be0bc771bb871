"""Choose the models that a store uses. It keeps a copy of each, and only `--model` changes them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from harken.corpus.errors import JobError, UsageError
from harken.corpus.store.damage import how_to_repair
from harken.corpus.store.predictions import ChosenModel, choose, chosen_models, has_chosen
from harken.corpus.store.store import Store
from harken.jobs.scoring.affect_choice import AffectChoice

if TYPE_CHECKING:
    from harken.featurize.examples import Examples
    from harken.models.saving.saved import SavedModel

_NONE = "none"
_STARTER = "starter"


@dataclass(frozen=True)
class ModelChoice:
    """The affect model of a run, and the models that its store is to use from now on."""

    affect: AffectChoice
    models: "list[SavedModel] | None"
    """None leaves the store's as they are."""

    @classmethod
    def of(cls, names: Sequence[str], affect: str | None, store: Store | None) -> Self:
        """Load the models of these names, and refuse any that do not fit the store.

        A store that has never had a model gets the starter, unless one of these labels posts.
        """
        if _NONE in names and len(names) > 1:
            raise UsageError("--model none takes a store's models away, so it stands alone.")
        by_name = {name: load_model(name) for name in names if name != _NONE}
        models = list(by_name.values())
        units = {saved.model.recipe.level for saved in models}
        if len(units) < len(models):
            raise UsageError("A store uses one model of each level: post, author and timeline.")

        needed = [AffectChoice(saved.affect, saved.adapter) for saved in models if saved.affect]
        is_free_to_choose = store is None and affect is None
        choice = needed[0] if needed and is_free_to_choose else AffectChoice.of(affect, store)
        for name, saved in by_name.items():
            refuse_misfit(name, saved, choice, store)

        if units - {"author"} or _NONE in names or (store and has_chosen(store)):
            return cls(choice, models if names else None)
        starter = load_model(_STARTER)
        return cls(choice, [starter, *models] if fits(starter, choice) else models)

    def install(self, store: Store) -> list[str]:
        """Make these the store's models, and say what the user should know of that."""
        if self.models is None:
            return []
        before = chosen_models(store)
        changed = []
        notes = []
        for saved in self.models:
            new = _as_chosen(saved)
            old = before.get(new.level)
            if old != new or damaged_copies(store, new):
                saved.write(folder_of(store, new))
            if old != new:
                changed.append(new)
            if old and old != new:
                notes.append(_replacement_note(saved, old, store))
        if changed or not self.models:
            choose(store, changed)
        return notes


def load_model(location: str) -> "SavedModel":
    """Load the model in a folder, or the starter, and check that it can run here."""
    from harken.models.saving.saved import STARTER, SavedModel  # A quiet night loads no model.

    saved = SavedModel.read(str(STARTER) if location == _STARTER else location)
    for block in saved.model.recipe.all_blocks:
        block.check()
    return saved


def load_chosen(store: Store, choice: ChosenModel) -> "SavedModel":
    """Load the store's copy of one of its models."""
    try:
        return load_model(folder_of(store, choice))
    except UsageError:
        damaged = damaged_copies(store, choice)
        if not damaged:
            raise
    raise JobError(
        f"The store is damaged: {store.name}/{damaged[0]} is missing or was changed. "
        f"{how_to_repair(store.name)}"
    )


def damaged_copies(store: Store, choice: ChosenModel) -> list[str]:
    """List the bad files of the store's copy of a model, by their paths inside the store."""
    from harken.models.saving.folder import damaged_files, holds
    from harken.models.saving.manifest import MANIFEST

    folder = folder_of(store, choice)
    names = damaged_files(folder) if holds(folder, choice.model) else [MANIFEST]
    return [f"models/{choice.model}/{name}" for name in names]


def folder_of(store: Store, choice: ChosenModel) -> str:
    """Give the place of the store's copy of a model."""
    return f"{store.location}/models/{choice.model}"


def fits(saved: "SavedModel", affect: AffectChoice) -> bool:
    """Say whether the model can read this affect model's features, or reads none."""
    return saved.affect is None or saved.affect.fingerprint == affect.description.fingerprint


def refuse_misfit(
    name: str, saved: "SavedModel", affect: AffectChoice, store: Store | None
) -> None:
    """Refuse a model that was trained on another affect model's features."""
    if fits(saved, affect):
        return
    if store is None:
        raise UsageError(
            f"{name} was trained with another affect model than this run would use. Leave out "
            "--affect, and give only models that were trained with the same one."
        )
    raise UsageError(
        f"{name} was trained with another affect model than {store.name} has, and features from "
        f"two never mix. Train it on this store's features with `harken train ... --store "
        f"{store.name}`, or move the posts to a new store with `harken score {store.name} --store "
        f"NEW --model {name}`."
    )


def moments_overlap(moments: "SavedModel | None", authors: "Examples") -> list[str]:
    """Give a note if the model of moments has learned from some of these authors."""
    count = int(moments.has_seen(authors).sum()) if moments else 0
    note = (
        f"the model of moments learned from {count:,} of these authors, which flatters the figures"
    )
    return [note] if count else []


def _as_chosen(saved: "SavedModel") -> ChosenModel:
    model = saved.model
    return ChosenModel(
        level=model.recipe.level,
        model=saved.fingerprint,
        recipe=model.recipe.name,
        levels=model.levels,
        reads=sorted(model.reads),
    )


def _replacement_note(saved: "SavedModel", old: ChosenModel, store: Store) -> str:
    note = f"{saved.model.recipe.name} takes the place of {old.recipe}"
    comparison = saved.record.rival
    if comparison and comparison.model == old.model and not comparison.is_beaten:
        note += ", though it did not do better on held-out labels"
    return f"{note}. To go back: --model {shlex.quote(f'{store.name}/models/{old.model}')}"
