"""The description of an affect model: which pretrained models give the scores and the embedding."""

import hashlib
import json
import re
import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harken.corpus.errors import UsageError
from harken.featurize.encoder.hub import locate
from harken.featurize.scores import GROUPS
from harken.featurize.text.cleaning import Cleaning

SHIPPED = Path(__file__).with_name("shipped")
_BUILT_IN = {"default": SHIPPED / "affect.toml", "paper": SHIPPED / "paper.toml"}
_COMMIT = re.compile("[0-9a-f]{40}")
# Stores and models are matched by hashes of these fields in this order, so never change the list.
_ALWAYS_HASHED = (
    *("method", "window", "embedding", "sentiment", "emotion", "tweet"),
    *("revision", "handle", "link", "emoji_as_words", "adapter", "labels", "activation"),
)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def hashed_fields(self) -> dict[str, object]:
        """Give the values that make the fingerprint.

        A field that a later Harken adds counts only where it differs from its default. That default
        must compute what Harken did without the field.
        """
        values = dict(self)
        names = [name for name in _ALWAYS_HASHED if name in values]
        for name, field in sorted(type(self).model_fields.items()):
            is_later = name not in _ALWAYS_HASHED and name != "model"
            if is_later and values[name] != field.get_default(call_default_factory=True):
                names.append(name)
        return {name: values[name] for name in names}


class ModelSpec(_Strict):
    """A Hub name or a folder, and how its training data spelled handles, links and emoji."""

    model: str
    revision: str | None = None
    handle: str | Literal[False] = "@user"
    link: str | Literal[False] = "http"
    emoji_as_words: bool = True

    @property
    def cleaning(self) -> Cleaning:
        """The cleaning that spells a text as this model's training data did."""
        return Cleaning(
            handle=self.handle or None, link=self.link or None, emoji_as_words=self.emoji_as_words
        )


class EmbeddingSpec(ModelSpec):
    """The model that gives the embedding. With an adapter it gives scores in the same pass."""

    adapter: str | None = None
    """A path in a TOML file. Once that is read, the adapter's SHA-256."""


class ScorerSpec(ModelSpec):
    """A classifier for one group. Published configs misname their labels, so ours are stated."""

    labels: tuple[str, ...]
    activation: Literal["softmax", "sigmoid"]


class Description(_Strict):
    """Everything that decides a window's scores and embedding."""

    method: Literal[1] = 1
    """The version of Harken's own cleaning, splitting and pooling."""
    window: int = Field(default=128, ge=16)
    embedding: EmbeddingSpec
    sentiment: ScorerSpec | None = None
    emotion: ScorerSpec | None = None
    tweet: ScorerSpec | None = None

    @property
    def scorers(self) -> dict[str, ScorerSpec]:
        """The classifiers that are described, by their group of scores."""
        scorers = {group: getattr(self, group) for group in GROUPS}
        return {group: scorer for group, scorer in scorers.items() if scorer is not None}

    @property
    def models(self) -> dict[str, ModelSpec]:
        """The embedding model and the classifiers, by their table's name."""
        return {"embedding": self.embedding, **self.scorers}

    @property
    def fingerprint(self) -> str:
        """A hash that resolved descriptions share if they compute the same, wherever they lie."""
        text = json.dumps(
            self, default=_Strict.hashed_fields, separators=(",", ":"), ensure_ascii=False
        )
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def resolved(self, recorded: "Description | None" = None) -> Self:
        """Make a copy with exact revisions. A Hub model in `recorded` keeps its revision."""
        recorded_specs = recorded.models.values() if recorded else ()
        recorded_revisions = {spec.model: spec.revision for spec in recorded_specs}
        specs = {}
        for part, spec in self.models.items():
            # A branch or a tag can move, and a folder's files can change.
            movable = not (Path(spec.model).is_dir() or _COMMIT.fullmatch(spec.revision or ""))
            revision = recorded_revisions.get(spec.model) if movable else None
            if not revision:
                revision = locate(spec.model, spec.revision).revision
            specs[part] = spec.model_copy(update={"revision": revision})
        return self.model_copy(update=specs)

    @model_validator(mode="after")
    def _gives_every_score(self) -> Self:
        for group, known in GROUPS.items():
            labels = self.scorers[group].labels if group in self.scorers else None
            if labels is None and self.embedding.adapter is None:
                raise ValueError(f"it needs a [{group}] table, or an adapter in [embedding]")
            if labels is not None and (set(labels) - set(known) or len(set(labels)) < len(labels)):
                raise ValueError(f"[{group}] labels must be distinct and among {', '.join(known)}")
        return self


def read_description(name: str) -> tuple[Description, bytes | None]:
    """Read the description `default`, `paper` or that in the file `name`, and its adapter."""
    path = _BUILT_IN.get(name, Path(name))
    try:
        tables = _tables(path)
        if "embedding" not in tables:
            tables["embedding"] = _tables(_BUILT_IN["default"])["embedding"]
        description = Description.model_validate(tables)
        if description.embedding.adapter is None:
            return description, None
        adapter = Path(description.embedding.adapter).read_bytes()
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename}: {error.strerror}. "
            "--affect takes default, paper or a TOML file."
        ) from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "as a whole"
        raise UsageError(f"{path} is no affect description: {place}: {first['msg']}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not TOML: {error}.") from None
    digest = hashlib.sha256(adapter).hexdigest()
    embedding = description.embedding.model_copy(update={"adapter": digest})
    return description.model_copy(update={"embedding": embedding}), adapter


def _tables(path: Path) -> dict[str, object]:
    """Read a TOML file, and resolve the paths in it from the file's folder."""
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for table in tables.values():
        if not isinstance(table, dict):
            continue
        for key in {"model", "adapter"} & table.keys():
            local = (path.parent / Path(str(table[key])).expanduser()).resolve()
            if key == "adapter" or local.is_dir():
                table[key] = str(local)
    return tables
