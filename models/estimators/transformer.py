"""Classify texts with a pretrained encoder, fine-tuned or frozen, under a small head."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, cast

import numpy as np
from pydantic import Field
from scipy.special import log_softmax

from harken.featurize.blocks.base import Shape
from harken.featurize.blocks.vader import vader_scores
from harken.featurize.part import Learned, Matrix
from harken.models.context import Context
from harken.models.estimators.base import Count, Dropout, Estimator, Positive, Sample, Share
from harken.models.estimators.isolation import keeping_accelerate_state, keeping_random_state

if TYPE_CHECKING:
    from torch import Tensor

    from harken.featurize.encoder.backbone import Backbone
    from harken.featurize.encoder.batching import Encoder
    from harken.models.networks.classifier import Texts


@dataclass(kw_only=True)
class Transformer(Estimator):
    """This estimator reads the `text` block with a pretrained encoder.

    Before `fit`, pass the state that `pretrained()` returns to `start_from`.
    """

    kind: Literal["transformer"] = "transformer"
    backbone: str
    """The backbone is a Hub name or a folder."""
    frozen: bool = False
    window: Annotated[int, Field(ge=16)] = 256
    """A window has this many tokens, or as many as the backbone takes."""
    most_windows: Count = 8
    """A training step draws this many of an example's windows. A prediction reads them all."""
    hidden: Count = 512
    dropout: Dropout = 0.1
    vader: bool = False
    contrastive: Share = 0.0
    """The supervised contrastive loss has this share of the whole loss."""
    temperature: Positive = 0.3
    focal: Annotated[float, Field(ge=0)] = 0.0
    """This is focal loss's gamma, and the classes' weights are its alphas. 0 is cross-entropy."""
    sampling: bool = False
    """Draw rows as often as they weigh, in place of weighing their loss."""
    epochs: Count = 4
    rate: Positive = 2e-5
    constant_rate: bool = False
    batch_size: Count = 16
    patience: Count = 2

    takes: ClassVar[Shape] = "text"

    @property
    def source(self) -> str:
        return f"backbone {self.backbone}"

    @keeping_random_state()
    def pretrained(self) -> Learned:
        """Load the backbone, as the state that a fit starts from."""
        import torch

        from harken.featurize.encoder.backbone import Backbone
        from harken.featurize.encoder.hub import locate

        return {"zip_": Backbone.load(locate(self.backbone)).packed(torch.float32)}

    @keeping_random_state()
    @keeping_accelerate_state()
    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        import torch

        from harken.featurize.encoder.backbone import Backbone
        from harken.models.networks.classifier import Classifier, Head
        from harken.models.networks.loop import Fit, Schedule
        from harken.models.networks.objectives import Levels
        from harken.models.networks.weights import weights_of

        pretrained = cast(bytes, self._pretrained["zip_"])
        backbone = Backbone.unpacked(pretrained)
        training, validation = sample.held_out(seed)
        name = self._fit_name(pretrained, [training, validation], seed, context)
        chances = None
        if self.sampling:
            chances = training.weights / training.weights.sum()
            training = replace(training, weights=np.ones(len(training.y)))

        torch.manual_seed(seed)
        width = backbone.embedder.model.config.hidden_size
        self.sizes_ = np.array([width, sample.classes])
        network = Classifier(backbone.embedder, Head(*self._sizes), self.frozen)
        schedule = Schedule(
            epochs=self.epochs,
            rate=self.rate,
            batch_size=self.batch_size,
            patience=self.patience,
            seed=seed,
            fading=1 if self.constant_rate else None,
        )
        fit = Fit(
            network=network,
            objective=Levels(self.focal, self.contrastive, self.temperature, width),
            training=replace(self._texts(training, backbone), most=self.most_windows),
            validation=self._texts(validation, backbone),
            schedule=schedule,
            chances=chances,
        )
        context.train(fit, name)
        self.zip_ = backbone.packed(torch.float16)
        self.safetensors_ = weights_of(network.head)

    def _fit_name(
        self, pretrained: bytes, samples: list[Sample], seed: int, context: Context
    ) -> str:
        """Hash all that decides the result, so that only the same fit resumes a checkpoint."""
        # The contrastive loss compares one worker's rows, so the number of workers changes it.
        workers = context.workers if self.contrastive else None
        digest = hashlib.sha256(pretrained)
        for sample in samples:
            inputs = (self, self.version, workers, seed, sample.x.tolist(), sample.y.tolist())
            digest.update(repr(inputs).encode())
            digest.update(sample.weights.tobytes())
        return digest.hexdigest()[:16]

    def predict_log_proba(self, x: Matrix) -> Matrix:
        import torch

        from harken.featurize.encoder.backbone import windows_of
        from harken.models.networks.classifier import Head
        from harken.models.networks.weights import restored

        encoder = _encoder(self.zip_)
        texts = windows_of(x, encoder.tokenizer, self.window)
        windows = [window for text in texts for window in text]
        tokens = torch.tensor([len(window) for window in windows])
        counts = torch.tensor([len(text) for text in texts])
        head = restored(self.safetensors_, Head, *self._sizes)
        outputs = head(torch.from_numpy(encoder(windows)), tokens, counts, self._vader(x))
        return log_softmax(outputs[:, : self._classes].double().numpy(), axis=1)

    @property
    def _sizes(self) -> tuple[int, int, float, bool, int]:
        """Return the arguments of `Head`."""
        return int(self.sizes_[0]), self.hidden, self.dropout, self.vader, self._classes

    @property
    def _classes(self) -> int:
        return int(self.sizes_[1])

    def _texts(self, sample: Sample, backbone: "Backbone") -> "Texts":
        from harken.featurize.encoder.backbone import windows_of
        from harken.models.networks.classifier import Texts
        from harken.models.networks.objectives import weighted_levels

        windows = windows_of(sample.x, backbone.tokenizer, self.window)
        targets = weighted_levels(sample.y, sample.weights, self._classes)
        return Texts(windows, self._vader(sample.x), targets, backbone.tokenizer.padding)

    def _vader(self, texts: Matrix) -> "Tensor":
        import torch

        scores = [vader_scores(text) if self.vader else () for text in texts]
        return torch.tensor(np.array(scores, np.float32))


@lru_cache(maxsize=8)
@keeping_random_state()
def _encoder(packed: bytes) -> "Encoder":
    from harken.featurize.encoder.backbone import Backbone
    from harken.featurize.encoder.device import fastest_device

    return Backbone.unpacked(packed).encoder().to(fastest_device())
