"""Which models a store uses. It keeps a copy of each, and only `--model` changes them."""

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

_NONE, _STARTER = "none", "starter"


@dataclass(frozen=True)
class ModelChoice:
    affect: AffectChoice
    models: "list[SavedModel] | None"
    """None leaves the store's as they are."""

    @classmethod
    def of(cls, names: Sequence[str], affect: str | None, store: Store | None) -> Self:
        if _NONE in names and len(names) > 1:
            raise UsageError("--model none takes a store's models away, so it stands alone.")
        models = {name: load_model(name) for name in names if name != _NONE}
        if len({saved.model.recipe.level for saved in models.values()}) < len(models):
            raise UsageError("A store uses one model of each level: post, author and timeline.")
        own = [AffectChoice(each.affect, each.adapter) for each in models.values() if each.affect]
        choice = own[0] if own and not (store or affect) else AffectChoice.of(affect, store)
        for name, saved in models.items():
            refuse_misfit(name, saved, choice, store)
        named = list(models.values())
        labels_posts = any(saved.model.recipe.level != "author" for saved in named)
        if labels_posts or _NONE in names or (store and has_chosen(store)):
            return cls(choice, named if names else None)
        starter = load_model(_STARTER)
        return cls(choice, [starter, *named] if fits(starter, choice) else named)

    def install(self, store: Store) -> list[str]:
        """Make these the store's models, and say what the user should know of that."""
        if self.models is None:
            return []
        before, notes = chosen_models(store), []
        choices = [(_choice(saved), saved) for saved in self.models]
        changed = [(new, saved) for new, saved in choices if before.get(new.level) != new]
        for new, saved in choices:
            if before.get(new.level) != new or damaged_copies(store, new):
                saved.write(folder_of(store, new))
        for new, saved in changed:
            if old := before.get(new.level):
                rival = saved.record.rival
                doubted = rival and rival.model == old.model and not rival.is_beaten
                notes.append(
                    f"{new.recipe} takes the place of {old.recipe}"
                    + (", though it did not do better on held-out labels" if doubted else "")
                    + f". To go back: --model {store.name}/models/{old.model}"
                )
        if changed or not self.models:
            choose(store, [new for new, _ in changed])
        return notes


def load_model(location: str) -> "SavedModel":
    from harken.models.saving.saved import (  # A night with nothing new loads no model.
        STARTER,
        SavedModel,
    )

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
    return f"{store.location}/models/{choice.model}"


def fits(saved: "SavedModel", affect: AffectChoice | None) -> bool:
    own = affect.description.fingerprint if affect else None
    return saved.affect is None or saved.affect.fingerprint == own


def refuse_misfit(
    name: str, saved: "SavedModel", affect: AffectChoice, store: Store | None
) -> None:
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
    count = int(moments.has_seen(authors).sum()) if moments else 0
    note = (
        f"the model of moments learned from {count:,} of these authors, which flatters the figures"
    )
    return [note] if count else []


def _choice(saved: "SavedModel") -> ChosenModel:
    model, recipe = saved.model, saved.model.recipe
    return ChosenModel(
        recipe.level, saved.fingerprint, recipe.name, model.levels, sorted(model.reads)
    )
