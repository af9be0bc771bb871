"""Which affect model a job uses: the store's own, or for a new store the one asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.featurize.encoder.description import Description, read_description

if TYPE_CHECKING:
    from harken.featurize.encoder.affect import AffectModel


@dataclass(frozen=True)
class AffectChoice:
    """A description with every revision fixed, and its adapter."""

    description: Description
    adapter: bytes | None

    @classmethod
    def of(cls, name: str | None, store: Store | None) -> Self:
        if store is None:
            description, adapter = read_description(name or "default")
            return cls(description.resolved(), adapter)
        recorded = recorded_description(store)
        if name is not None:
            description, adapter = read_description(name)
            choice = cls(description.resolved(recorded), adapter)
            choice.refuse_another(store)
            return choice
        if (digest := recorded.embedding.adapter) is None:
            return cls(recorded, None)
        return cls(recorded, store.adapter(digest))

    @cached_property
    def model(self) -> "AffectModel":
        from harken.featurize.encoder.affect import (
            AffectModel,  # A night with nothing new needs no torch.
        )

        return AffectModel.load(self.description, self.adapter)

    def create_store(self, location: str) -> Store:
        """The model is loaded first, so that one that fails leaves no store behind."""
        description, digest = self.model.description, self.description.embedding.adapter
        adapters = {digest: self.adapter} if digest and self.adapter else {}
        return Store.create(location, description.model_dump_json(), adapters)

    def refuse_another(self, store: Store) -> None:
        if recorded_description(store).fingerprint != self.description.fingerprint:
            raise UsageError(
                f"{store.name} was scored with another affect model, and features from two never "
                "mix. Leave out --affect to keep the store's own, or move its posts to a new one: "
                f"harken score {store.name} --store NEW --affect ..."
            )


def recorded_description(store: Store) -> Description:
    try:
        return Description.model_validate_json(store.affect)
    except ValidationError:
        raise UsageError(f"{store.name} was scored by a newer Harken. Upgrade Harken.") from None
