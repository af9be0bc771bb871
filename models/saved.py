"""A model as a folder of TOML, JSON, safetensors and native formats. Loading runs none of it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pyarrow import fs
from pydantic import BaseModel, Field, ValidationError
from safetensors.numpy import load, save

from corpus.errors import UsageError
from corpus.locations import filesystem, read_file, replacing
from featurize.description import Description
from featurize.examples import Examples
from featurize.part import Matrix
from models.card import Record, card
from models.decision import Decision
from models.groups import Seen
from models.model import Model
from models.pipeline import Pipeline
from models.recipe_file import from_toml, to_toml

FORMAT = 1
STARTER = Path(__file__).with_name("starter")
"""The model that ships, for a store that is given none."""
MANIFEST, CARD, TRIALS = "model.json", "README.md", "trials.csv"
AUDIT, UNFINISHED, _MOMENTS = "self-training", "unfinished-fits", "moments-model"
_TRAIL = {"pseudo-labels.csv", "rounds.csv", "rounds.html"}
_RECIPE, _WEIGHTS, _ADAPTER = "recipe.toml", "weights.safetensors", "adapter.safetensors"
_SEEN = "seen.safetensors"
_FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class _Manifest(BaseModel):
    format: int
    levels: list[str]
    decision: Decision
    english_only: bool
    affect: Description | None
    versions: dict[str, int]
    """Of each block and estimator."""
    files: dict[_FileName, str]
    """Each one's SHA-256."""
    record: Record
    moments: str | None = None
    """The fingerprint of the model in the folder `moments-model`."""

    @property
    def fingerprint(self) -> str:
        own = self.model_dump_json(exclude={"record"} if self.moments else {"record", "moments"})
        return hashlib.sha256(own.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Saved:
    model: Model
    affect: Description | None
    """What computed the features that it reads, if it reads any."""
    adapter: bytes | None
    record: Record
    seen: Seen | None
    moments: "Saved | None" = None

    @property
    def fingerprint(self) -> str:
        """Equal for models that predict the same."""
        return self._manifest.fingerprint

    def has_seen(self, examples: Examples) -> Matrix:
        """Whether it learned from a text or from the author of each."""
        known = np.zeros(len(examples), bool)
        if self.seen:
            known |= self.seen.has_text(examples) | self.seen.has_author(examples)
        return known | self.moments.has_seen(examples) if self.moments else known

    def write(self, location: str) -> None:
        """The manifest goes last, so a folder that was left half written is never taken for one."""
        files = self._files | {CARD: card(self.model, self.affect, self.record).encode()}
        if self.seen:
            files[_SEEN] = save(vars(self.seen))
        outdated, had_moments = {_SEEN}, False
        with suppress(UsageError):
            before = _read_manifest(location)
            outdated, had_moments = outdated | before.files.keys(), bool(before.moments)
        for name, content in files.items():
            with replacing(f"{location}/{name}") as file:
                file.write(content)
        if self.moments:
            self.moments.write(f"{location}/{_MOMENTS}")
        with replacing(f"{location}/{MANIFEST}") as file:
            file.write(self._manifest.model_dump_json().encode())
        for name in (outdated - files.keys()) & _names(location):
            filesystem(location).delete_file(name)
        if had_moments and not self.moments and _MOMENTS in _names(location):
            filesystem(location).delete_dir(_MOMENTS)
        # They tell of the model that was here. Labels that a person filled in beside them stay.
        for name in _TRAIL & _names(f"{location}/{AUDIT}"):
            filesystem(location).delete_file(f"{AUDIT}/{name}")

    @classmethod
    def read(cls, location: str) -> Self:
        manifest = _read_manifest(location)
        files = {name: read_file(location, name) or b"" for name in manifest.files}
        for name, content in files.items():
            if hashlib.sha256(content).hexdigest() != manifest.files[name]:
                raise UsageError(f"{location}/{name} is missing or was changed. Restore it.")
        moments = cls.read(f"{location}/{_MOMENTS}") if manifest.moments else None
        if moments and moments.fingerprint != manifest.moments:
            raise UsageError(f"{location}/{_MOMENTS} was changed. Restore it.")
        as_read, pipeline = dict(files), Pipeline(from_toml(files.pop(_RECIPE).decode()))
        parts, adapter = dict(pipeline.parts()), files.pop(_ADAPTER, None)
        if manifest.versions != {path: part.version for path, part in parts.items()}:
            raise UsageError(f"{location} was made by a newer Harken. Upgrade Harken.")
        for name, value in (load(files.pop(_WEIGHTS)) | files).items():
            path, _, attribute = name.rpartition(".")
            setattr(parts[path], f"{attribute}_", value)
        inner = moments.model if moments else None
        model = Model(pipeline, manifest.levels, manifest.decision, manifest.english_only, inner)
        seen = read_file(location, _SEEN)
        known = Seen(**load(seen)) if seen else None
        saved = cls(model, manifest.affect, adapter, manifest.record, known, moments)
        # Written out anew, its recipe would gain any later settings, and so another fingerprint.
        vars(saved)["_files"] = as_read
        return saved

    @cached_property
    def _files(self) -> dict[str, bytes]:
        """All that decides a prediction, but for the manifest."""
        learned = {
            f"{path}.{attribute.removesuffix('_')}": value
            for path, part in self.model.pipeline.parts()
            for attribute, value in part.learned().items()
        }
        arrays = {n: v.copy(order="C") for n, v in learned.items() if not isinstance(v, bytes)}
        return {
            _RECIPE: to_toml(self.model.recipe).encode(),
            _WEIGHTS: save(arrays),
            **{name: value for name, value in learned.items() if isinstance(value, bytes)},
            **({_ADAPTER: self.adapter} if self.adapter else {}),
        }

    @cached_property
    def _manifest(self) -> _Manifest:
        return _Manifest(
            format=FORMAT,
            levels=self.model.levels,
            decision=self.model.decision,
            english_only=self.model.english_only,
            affect=self.affect,
            versions={path: part.version for path, part in self.model.pipeline.parts()},
            files={name: hashlib.sha256(each).hexdigest() for name, each in self._files.items()},
            record=self.record,
            moments=self.moments.fingerprint if self.moments else None,
        )


def check_room(location: str) -> None:
    """Refuse, before any work, a place that holds anything but a model or a search for one."""
    names = _names(location)
    if MANIFEST in names:
        _read_manifest(location)
    elif (
        names - {TRIALS, AUDIT, UNFINISHED} and not {_RECIPE, _WEIGHTS} <= names
    ):  # Those two are written first.
        raise UsageError(f"{location} holds other files. Give --out a new or empty folder.")


def drop_unfinished(location: str) -> None:
    if UNFINISHED in _names(location):
        filesystem(location).delete_dir(UNFINISHED)


def holds(location: str, fingerprint: str) -> bool:
    return MANIFEST in _names(location) and _read_manifest(location).fingerprint == fingerprint


def _names(location: str) -> set[str]:
    try:
        found = filesystem(location).get_file_info(fs.FileSelector("", allow_not_found=True))
    except OSError as error:
        raise UsageError(f"Cannot use {location} as a model's folder: {error}") from None
    return {info.base_name for info in found if not info.base_name.startswith(".")}


def _read_manifest(location: str) -> _Manifest:
    if (content := read_file(location, MANIFEST)) is None:
        raise UsageError(f"There is no model at {location}. `harken train` makes one.")
    try:
        if (found := json.loads(content)["format"]) != FORMAT:
            raise UsageError(
                f"{location} has the model format {found}, and this Harken reads format {FORMAT}. "
                "Upgrade Harken."
            )
        return _Manifest.model_validate_json(content)
    except (ValidationError, ValueError, LookupError, TypeError):
        raise UsageError(f"{location}/{MANIFEST} is damaged, or is not Harken's.") from None
