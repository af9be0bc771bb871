"""The affect model, which gives each window of a text 35 affect scores and an embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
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
from harken.featurize.encodings import Encodings, Float32Array
from harken.featurize.scores import GROUPS, MULTI_LABEL, NAMES, SLICES


@dataclass(frozen=True)
class AffectModel:
    """The encoders that a description names: one for the embedding, and one for each scorer."""

    description: Description
    encoders: dict[str, Encoder]

    @classmethod
    def load(cls, description: Description, adapter: bytes | None) -> Self:
        """Load the described models, and download those that are not cached."""
        pretrained = {
            part: locate(spec.model, spec.revision) for part, spec in description.models.items()
        }
        networks = {"embedding": _embedding_network(pretrained["embedding"], adapter)}
        for group, scorer in description.scorers.items():
            networks[group] = _classifier(pretrained[group], scorer)
        encoders = {
            part: Encoder(Tokenizer(pretrained[part], spec.cleaning), networks[part])
            for part, spec in description.models.items()
        }
        model = cls(description, encoders)
        try:
            model(["A first text shows whether the parts fit together."])
        except Exception as error:
            raise UsageError(f"The affect model does not run: {error}") from error
        return model

    def to(self, device: str, dtype: torch.dtype | None = None) -> Self:
        """Make a copy that is tuned to the device."""
        encoders = {part: encoder.to(device, dtype) for part, encoder in self.encoders.items()}
        return replace(self, encoders=encoders)

    @property
    def splitter(self) -> Splitter:
        """The splitter whose windows fit every encoder."""
        tokenizers = [encoder.tokenizer for encoder in self.encoders.values()]
        return Splitter(tokenizers, self.description.window)

    def __call__(self, texts: Sequence[str]) -> Encodings:
        """Split one or more texts into windows, and encode the windows."""
        return self.encode(self.splitter(texts))

    def encode(self, windowed: Windowed) -> Encodings:
        """Compute the scores and the embedding of each window."""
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
            group_scores = scores[:, SLICES[group]]
            group_scores[:] = 0
            columns = [GROUPS[group].index(label) for label in scorer.labels]
            group_scores[:, columns] = _activate(outputs[group], scorer.activation)
        if not (np.isfinite(scores).all() and np.isfinite(embeddings).all()):
            raise JobError("The affect model gave numbers that are not finite. Check its weights.")
        halves = torch.from_numpy(embeddings).half().numpy()  # NumPy's own cast is far slower.
        return Encodings(windowed.counts, windowed.spans, scores, halves)


def activate_groups(logits: Float32Array) -> Float32Array:
    """Turn the adapter's 35 logits into the 35 scores."""
    return np.hstack(
        [
            _activate(logits[:, columns], "sigmoid" if group == MULTI_LABEL else "softmax")
            for group, columns in SLICES.items()
        ]
    )


def _activate(logits: Float32Array, activation: str) -> Float32Array:
    tensor = torch.from_numpy(logits)
    return (tensor.sigmoid() if activation == "sigmoid" else tensor.softmax(dim=1)).numpy()


def _embedding_network(pretrained: Pretrained, adapter: bytes | None) -> Network:
    if adapter is None:
        return Embedder(pretrained).for_inference()
    try:
        return one_pass(pretrained, load(adapter))
    except SafetensorError:
        raise UsageError("The affect adapter is not a whole safetensors file.") from None


def _classifier(pretrained: Pretrained, scorer: ScorerSpec) -> Network:
    network = PretrainedClassifier(pretrained)
    outputs = network.model.config.num_labels
    if outputs != len(scorer.labels):
        raise UsageError(
            f"The model {scorer.model} has {outputs} outputs, but its description names "
            f"{len(scorer.labels)} labels. Name one for each output, in order."
        )
    return network.for_inference()
