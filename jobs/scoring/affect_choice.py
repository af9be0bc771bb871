"""Choose a job's affect model: the store's own or, for a new store, the one asked for."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.featurize.encoder.description import Description, read_description

if TYPE_CHECKING:
    from harken.featurize.encoder.affect import AffectModel


@dataclass(frozen=True)
class AffectChoice:
    """An affect model that is not loaded yet: its description, with every revision fixed."""

    description: Description
    adapter: bytes | None

    @classmethod
    def of(cls, name: str | None, store: Store | None) -> Self:
        """Choose the model of this name, or else the store's, or else the default."""
        if store is None:
            description, adapter = read_description(name or "default")
            return cls(description.resolved(), adapter)

        recorded = recorded_description(store)
        if name is None:
            digest = recorded.embedding.adapter
            return cls(recorded, store.adapter(digest) if digest else None)

        description, adapter = read_description(name)
        choice = cls(description.resolved(recorded), adapter)
        choice.refuse_another(store)
        return choice

    @property
    def model(self) -> "AffectModel":
        """The model on the CPU in fp32, as workers get it. A process loads it once."""
        return _loaded(self)

    @property
    def tuned_model(self) -> "AffectModel":
        """The model on this process's fastest device and precision. A process tunes it once."""
        return _tuned(self)

    def create_store(self, location: str) -> Store:
        """Make a store for this model. One that fails to load leaves no store behind."""
        description = self.model.description
        digest = description.embedding.adapter
        adapters = {digest: self.adapter} if digest and self.adapter else {}
        return Store.create(location, description.model_dump_json(), adapters)

    def refuse_another(self, store: Store) -> None:
        """Refuse a store whose features come from another affect model."""
        if recorded_description(store).fingerprint != self.description.fingerprint:
            raise UsageError(
                f"{store.name} was scored with another affect model, and features from two never "
                "mix. Leave out --affect to keep the store's own, or move its posts to a new one: "
                f"harken score {store.name} --store NEW --affect ..."
            )


def recorded_description(store: Store) -> Description:
    """Read the description of the affect model that computed the store's features."""
    try:
        return Description.model_validate_json(store.affect)
    except ValidationError:
        raise UsageError(f"{store.name} was scored by a newer Harken. Upgrade Harken.") from None


@lru_cache(maxsize=2)
def _loaded(choice: AffectChoice) -> "AffectModel":
    from harken.featurize.encoder.affect import AffectModel  # A quiet night needs no torch.

    return AffectModel.load(choice.description, choice.adapter)


@lru_cache(maxsize=2)
def _tuned(choice: AffectChoice) -> "AffectModel":
    from harken.featurize.encoder.device import fastest_device

    return choice.model.to(fastest_device())
