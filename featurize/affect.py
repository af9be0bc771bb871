"""Texts in; each window's 35 affect scores and embedding out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load

from corpus.errors import JobError, UsageError
from featurize.checkpoints import Checkpoint, locate
from featurize.description import Description, Scorer
from featurize.encoder import Encoder, Tokenizer
from featurize.features import Features
from featurize.networks import Classifier, Embedder, OnePass
from featurize.scores import GROUPS, MULTI_LABEL, NAMES, SLICES
from featurize.windows import split

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class AffectModel:
    """The encoders of a description, by part."""

    description: Description
    encoders: dict[str, Encoder]

    @classmethod
    def load(cls, description: Description, adapter: bytes | None) -> Self:
        """Load the described models, and download those that are not cached."""
        found = {part: locate(m.model, m.revision) for part, m in description.models.items()}
        networks = {"embedding": _embedding_network(found["embedding"], adapter)} | {
            group: _classifier(found[group], scorer)
            for group, scorer in description.scorers.items()
        }
        encoders = {
            part: Encoder(Tokenizer(found[part], model.cleaning), networks[part])
            for part, model in description.models.items()
        }
        model = cls(description, encoders)
        try:
            model(["A first text shows whether the parts fit together."])
        except Exception as error:
            raise UsageError(f"The affect model does not run: {error}") from error
        return model

    def to(self, device: str, dtype: torch.dtype | None = None) -> Self:
        for encoder in self.encoders.values():
            encoder.to(device, dtype)
        return self

    def __call__(self, texts: Sequence[str]) -> Features:
        """The features of one or more texts. Every encoder reads the same windows."""
        limit = min(self.description.window, *(e.tokenizer.limit for e in self.encoders.values()))
        windows = split(texts, self._tokenize, limit)
        outputs = {
            part: encoder([window.ids[i] for window in windows])
            for i, (part, encoder) in enumerate(self.encoders.items())
        }
        embeddings = outputs["embedding"]
        scores = np.zeros((len(windows), len(NAMES)), dtype=np.float32)
        if self.description.embedding.adapter:
            logits, embeddings = np.hsplit(embeddings, [len(NAMES)])
            scores = activate_groups(logits)
        for group, scorer in self.description.scorers.items():
            own = scores[:, SLICES[group]]
            own[:] = 0
            columns = [GROUPS[group].index(label) for label in scorer.labels]
            own[:, columns] = _activate(outputs[group], scorer.activation)
        if not (np.isfinite(scores).all() and np.isfinite(embeddings).all()):
            raise JobError("The affect model gave numbers that are not finite. Check its weights.")
        return Features(
            counts=np.bincount([window.text for window in windows]),
            spans=np.array([(w.start, w.end, w.tokens) for w in windows], dtype=np.int32),
            scores=scores,
            embeddings=embeddings.astype(np.float16),
        )

    def _tokenize(self, texts: list[str]) -> list[list[list[int]]]:
        each = [encoder.tokenizer(texts) for encoder in self.encoders.values()]
        return [list(ids) for ids in zip(*each, strict=True)]


def activate_groups(logits: Matrix) -> Matrix:
    """The 35 scores from the adapter's 35 logits."""
    return np.hstack(
        [
            _activate(logits[:, own], "sigmoid" if group == MULTI_LABEL else "softmax")
            for group, own in SLICES.items()
        ]
    )


def _activate(logits: Matrix, activation: str) -> Matrix:
    tensor = torch.from_numpy(logits)
    return (tensor.sigmoid() if activation == "sigmoid" else tensor.softmax(1)).numpy()


def _embedding_network(checkpoint: Checkpoint, adapter: bytes | None) -> torch.nn.Module:
    if adapter is None:
        return Embedder(checkpoint)
    try:
        return OnePass(checkpoint, load(adapter))
    except SafetensorError:
        raise UsageError("The affect adapter is not a whole safetensors file.") from None


def _classifier(checkpoint: Checkpoint, scorer: Scorer) -> torch.nn.Module:
    network = Classifier(checkpoint)
    if (outputs := network.model.config.num_labels) != len(scorer.labels):
        raise UsageError(
            f"The model {scorer.model} has {outputs} outputs, but its description names "
            f"{len(scorer.labels)} labels. Name one for each output, in order."
        )
    return network
