"""Texts in; each window's 35 affect scores and embedding out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load

from harken.corpus.errors import JobError, UsageError
from harken.featurize.encoder.batching import Encoder
from harken.featurize.encoder.description import Description, ScorerSpec
from harken.featurize.encoder.hub import Pretrained, locate
from harken.featurize.encoder.inference import Network
from harken.featurize.encoder.pretrained import Embedder, PretrainedClassifier, one_pass
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import Splitter, Windowed
from harken.featurize.encodings import Encodings
from harken.featurize.scores import GROUPS, MULTI_LABEL, NAMES, SLICES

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
        """A copy that is tuned to the device."""
        return replace(self, encoders={p: e.to(device, dtype) for p, e in self.encoders.items()})

    @property
    def splitter(self) -> Splitter:
        return Splitter([e.tokenizer for e in self.encoders.values()], self.description.window)

    def __call__(self, texts: Sequence[str]) -> Encodings:
        """The features of one or more texts."""
        return self.encode(self.splitter(texts))

    def encode(self, windowed: Windowed) -> Encodings:
        outputs = {
            part: encoder(ids)
            for (part, encoder), ids in zip(self.encoders.items(), windowed.ids, strict=True)
        }
        embeddings = outputs["embedding"]
        scores = np.zeros((len(embeddings), len(NAMES)), dtype=np.float32)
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
        halves = torch.from_numpy(embeddings).half().numpy()  # NumPy's own cast is far slower.
        return Encodings(windowed.counts, windowed.spans, scores, halves)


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


def _embedding_network(checkpoint: Pretrained, adapter: bytes | None) -> Network:
    if adapter is None:
        return Embedder(checkpoint).for_inference()
    try:
        return one_pass(checkpoint, load(adapter))
    except SafetensorError:
        raise UsageError("The affect adapter is not a whole safetensors file.") from None


def _classifier(checkpoint: Pretrained, scorer: ScorerSpec) -> Network:
    network = PretrainedClassifier(checkpoint)
    if (outputs := network.model.config.num_labels) != len(scorer.labels):
        raise UsageError(
            f"The model {scorer.model} has {outputs} outputs, but its description names "
            f"{len(scorer.labels)} labels. Name one for each output, in order."
        )
    return network.for_inference()
