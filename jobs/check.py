"""`harken check`: name each damaged file of a store, and repair what can be repaired."""

import hashlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file
from harken.corpus.store.appender import COMMIT_SECONDS
from harken.corpus.store.damage import Damage, find_damage, how_to_repair
from harken.corpus.store.predictions import ChosenModel, chosen_models
from harken.corpus.store.repair import repair_tables
from harken.corpus.store.store import Store, adapter_path
from harken.featurize.encoder.description import read_description
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.affect_choice import recorded_description
from harken.jobs.scoring.predict import predict
from harken.jobs.scoring.store_models import damaged_copies, folder_of
from harken.models.saving.saved import STARTER, SavedModel

_WHAT_MAY_BE_LOST = {
    "posts": "Posts may be lost. The next harken score reads all of its input again, so give it "
    "the old exports too.",
    "tombstones": "The record of what was forgotten may be incomplete. Before the next score, run "
    "each harken forget again; one that is refused must be run after it.",
    "choices": "The store may have lost its choice of model. harken status shows the one in use.",
}


@dataclass(frozen=True)
class CheckResult:
    """The files that were repaired, those that are still damaged, and what to do next."""

    store: str
    damaged: list[Damage]
    repaired: list[Damage]
    notes: list[str]

    def __str__(self) -> str:
        folder = self.store.rstrip("/")
        lines = [f"Repaired: {folder}/{bad.file} {bad.problem}" for bad in self.repaired]
        lines += [f"Damaged: {folder}/{bad.file} {bad.problem}" for bad in self.damaged]
        if not self.damaged:
            lines.append(f"Every file of {self.store} is whole.")
        return "\n".join([*lines, *self.notes])


def check(location: str, *, repair: bool = False) -> CheckResult:
    """Read every file that the store uses, and name the bad ones. Only `repair` writes."""
    Store.require(location)
    damage = _all_damage(location)
    if not repair or not damage:
        advice = [how_to_repair(location)] if damage else []
        return CheckResult(location, damaged=damage, repaired=[], notes=advice)

    Store.check_writable(location)
    repair_tables(location, damage)
    store = Store.open(location)
    _restore_copies(store)
    remaining = _all_damage(location)

    folders = {bad.folder for bad in damage}
    notes = [note for table, note in _WHAT_MAY_BE_LOST.items() if table in folders]
    if any(bad.folder == "adapters" for bad in remaining):
        notes.append("Copy the affect adapter that the store was made with to that name.")
    if any(bad.folder == "models" for bad in remaining):
        notes.append(
            f"Give the store its model again: harken score --store {shlex.quote(location)} "
            "--model DIR"
        )
    else:
        with Session() as session:
            for choice in chosen_models(store).values():
                predict(store, choice, session, COMMIT_SECONDS)
    repaired = [bad for bad in damage if bad not in remaining]
    return CheckResult(location, damaged=remaining, repaired=repaired, notes=notes)


def _all_damage(location: str) -> list[Damage]:
    damage = find_damage(location, thorough=True)
    # These two logs say which adapter and which models the store should have.
    if any(bad.file.startswith("posts/_") or bad.folder == "choices" for bad in damage):
        return damage
    return [*damage, *_damaged_copies(Store(location))]


def _damaged_copies(store: Store) -> Iterator[Damage]:
    digest = recorded_description(store).embedding.adapter
    if digest and _sha256(read_file(store.location, adapter_path(digest))) != digest:
        yield Damage(adapter_path(digest), "is missing or was changed")
    for choice in chosen_models(store).values():
        for path in damaged_copies(store, choice):
            yield Damage(path, "is missing or was changed")


def _restore_copies(store: Store) -> None:
    """Restore the adapter and the starter model, where this Harken ships the very same ones."""
    starter = SavedModel.read(str(STARTER))
    adapters = [read_description("default")[1]]
    for choice in chosen_models(store).values():
        if choice.model == starter.fingerprint and damaged_copies(store, choice):
            starter.write(folder_of(store, choice))
        adapters.append(_adapter_of(store, choice))

    digest = recorded_description(store).embedding.adapter
    for adapter in adapters:
        if digest and adapter and _sha256(adapter) == digest:
            store.keep_adapter(digest, adapter)
            return


def _adapter_of(store: Store, choice: ChosenModel) -> bytes | None:
    try:
        return SavedModel.read(folder_of(store, choice)).adapter
    except UsageError:
        return None


def _sha256(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()
