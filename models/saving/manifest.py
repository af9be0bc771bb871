"""Parse `model.json`, and compute the fingerprint that names a saved model."""

import hashlib
import json
from typing import Annotated, Self

import msgspec
from pydantic import BaseModel, Field

from harken.corpus.errors import UsageError
from harken.featurize.encoder.description import Description
from harken.models.calibration import Calibrator
from harken.models.saving.card import TrainingRecord

FORMAT = 1
MANIFEST = "model.json"
_FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Manifest(BaseModel):
    """The manifest, `model.json`, says what a saved model is made of."""

    format: int
    levels: list[str]
    decision: Calibrator
    english_only: bool
    affect: Description | None
    versions: dict[str, int]
    """Each block and estimator has a version, under its path in the recipe."""
    files: dict[_FileName, str]
    """Each file has its SHA-256, under its name."""
    record: TrainingRecord
    moments: str | None = None
    """This is the fingerprint of the model in the folder `moments-model`."""

    @classmethod
    def parse(cls, content: bytes, folder: str) -> Self:
        """Parse the manifest of the model in `folder`, or say why it cannot be used."""
        try:
            stated = json.loads(content)["format"]
            if stated == FORMAT:
                return cls.model_validate_json(content)
            if stated > FORMAT:
                raise UsageError(
                    f"{folder} has the model format {stated}, and this Harken reads format "
                    f"{FORMAT}. Upgrade Harken."
                )
        except (ValueError, LookupError, TypeError):
            pass
        raise UsageError(f"{folder}/{MANIFEST} is damaged, or is not Harken's.")

    def check_versions(self, known: dict[str, int], folder: str) -> None:
        """Refuse a model with a part that today's class would compute differently."""
        if self.versions.keys() != known.keys():
            raise UsageError(f"{folder}/{MANIFEST} does not match its recipe. Restore it.")
        if any(version > known[path] for path, version in self.versions.items()):
            raise UsageError(f"{folder} was made by a newer Harken. Upgrade Harken.")
        for path, version in self.versions.items():
            if version < known[path]:
                raise UsageError(
                    f"{folder} has version {version} of {path}, and this Harken computes only "
                    f"version {known[path]}. Train the model again, or use the Harken that made it."
                )


def fingerprint_of(manifest: bytes) -> str:
    """Hash a manifest as it was saved, without its record and its spacing.

    No class takes part, so a field that a later Harken adds cannot rename an existing model.
    """
    compact = msgspec.json.format(manifest, indent=-1)
    fields = msgspec.json.decode(compact, type=dict[str, msgspec.Raw])
    del fields["record"]
    if fields.get("moments") == msgspec.Raw(b"null"):
        del fields["moments"]
    return hashlib.sha256(msgspec.json.encode(fields)).hexdigest()[:16]
