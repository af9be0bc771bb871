"""`model.json`: what a saved model is made of, and the fingerprint that names it."""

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
    format: int
    levels: list[str]
    decision: Calibrator
    english_only: bool
    affect: Description | None
    versions: dict[str, int]
    """Of each block and estimator."""
    files: dict[_FileName, str]
    """Each one's SHA-256."""
    record: TrainingRecord
    moments: str | None = None
    """The fingerprint of the model in the folder `moments-model`."""

    @classmethod
    def parse(cls, content: bytes, folder: str) -> Self:
        """Parse the manifest of the model in `folder`, or say why it cannot be used."""
        try:
            found = json.loads(content)["format"]
            if found == FORMAT:
                return cls.model_validate_json(content)
            if found > FORMAT:
                raise UsageError(
                    f"{folder} has the model format {found}, and this Harken reads format "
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
