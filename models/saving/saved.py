"""Save a model as TOML, JSON, safetensors and native formats. Loading runs none of it."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from harken.corpus.errors import UsageError
from harken.featurize.encoder.description import Description
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix
from harken.models.model import Model
from harken.models.pipeline import Pipeline
from harken.models.recipes.files import from_toml, to_toml
from harken.models.saving.card import TrainingRecord, card
from harken.models.saving.folder import CARD, MOMENTS, SEEN, ModelFiles
from harken.models.saving.manifest import FORMAT, Manifest
from harken.models.validation.groups import Seen

STARTER = Path(__file__).parents[1] / "starter"
"""This model ships with Harken, for a store that is given none."""
_RECIPE = "recipe.toml"
_WEIGHTS = "weights.safetensors"
_ADAPTER = "adapter.safetensors"


@dataclass
class SavedModel:
    """A saved model is a model with all that its folder holds beside it."""

    model: Model
    affect: Description | None
    """This affect model computed the features that the model reads, if it reads any."""
    adapter: bytes | None
    record: TrainingRecord
    seen: Seen | None
    moments: "SavedModel | None" = None
    _bytes: ModelFiles | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def fingerprint(self) -> str:
        """Return a short hash that is equal for models that predict the same."""
        return self._files.fingerprint

    def has_seen(self, examples: Examples) -> Matrix:
        """Mark the examples whose text or author the model learned from."""
        known = np.zeros(len(examples), bool)
        if self.seen:
            known |= self.seen.has_text(examples) | self.seen.has_author(examples)
        if self.moments:
            known |= self.moments.has_seen(examples)
        return known

    def write(self, location: str) -> None:
        """Save the model. A kill at any point leaves this one or the one that was there."""
        self._files.write(location)

    @classmethod
    def read(cls, location: str) -> Self:
        """Load a model, and refuse one whose files are missing or changed."""
        return cls._of(ModelFiles.read(location), location)

    @classmethod
    def _of(cls, files: ModelFiles, location: str) -> Self:
        manifest = Manifest.parse(files.manifest, location)
        contents = {name: files.contents[name] for name in manifest.files}
        adapter = contents.pop(_ADAPTER, None)
        pipeline = Pipeline(from_toml(contents.pop(_RECIPE).decode()))
        manifest.check_versions(_versions(pipeline), location)

        arrays = load(contents.pop(_WEIGHTS))
        pipeline.load_state({**arrays, **contents})

        moments = cls._of(files.moments, f"{location}/{MOMENTS}") if files.moments else None
        moments_model = moments.model if moments else None
        model = Model(
            pipeline, manifest.levels, manifest.decision, manifest.english_only, moments_model
        )
        seen = _read_seen(files, location)
        saved = cls(model, manifest.affect, adapter, manifest.record, seen, moments)
        # Serialised anew, it would gain any later settings, and so another fingerprint.
        saved._bytes = files
        return saved

    @property
    def _files(self) -> ModelFiles:
        """Return the bytes that the model was read from, or serialise a new model once."""
        if self._bytes is None:
            self._bytes = self._serialise()
        return self._bytes

    def _serialise(self) -> ModelFiles:
        """Turn the model into the bytes of its files."""
        contents = self._learned_files()
        manifest = Manifest(
            format=FORMAT,
            levels=self.model.levels,
            decision=self.model.decision,
            english_only=self.model.english_only,
            affect=self.affect,
            versions=_versions(self.model.pipeline),
            files={name: hashlib.sha256(content).hexdigest() for name, content in contents.items()},
            record=self.record,
            moments=self.moments.fingerprint if self.moments else None,
        )
        contents[CARD] = card(self.model, self.affect, self.record).encode()
        if self.seen:
            contents[SEEN] = save(asdict(self.seen))
        moments = self.moments._files if self.moments else None
        return ModelFiles(manifest.model_dump_json().encode(), contents, moments)

    def _learned_files(self) -> dict[str, bytes]:
        """Serialise all that decides a prediction, but for the manifest."""
        arrays = {}
        native_files = {}
        for key, value in self.model.pipeline.state().items():
            if isinstance(value, bytes):
                native_files[key] = value
            else:
                arrays[key] = value.copy(order="C")
        files = {_RECIPE: to_toml(self.model.recipe).encode(), _WEIGHTS: save(arrays)}
        files |= native_files
        if self.adapter:
            files[_ADAPTER] = self.adapter
        return files


def _versions(pipeline: Pipeline) -> dict[str, int]:
    return {path: part.version for path, part in pipeline.parts()}


def _read_seen(files: ModelFiles, location: str) -> Seen | None:
    if SEEN not in files.contents:
        return None
    try:
        return Seen(**load(files.contents[SEEN]))
    except (SafetensorError, TypeError):
        raise UsageError(f"{location}/{SEEN} is damaged. Restore it, or delete it.") from None
