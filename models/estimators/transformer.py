"""A pretrained encoder, fine-tuned or frozen, under a small head."""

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
from harken.models.estimators.isolation import keeping_random_state

if TYPE_CHECKING:
    from torch import Tensor

    from harken.featurize.encoder.backbone import Backbone
    from harken.featurize.encoder.batching import Encoder
    from harken.models.networks.classifier import Texts


@dataclass(kw_only=True)
class Transformer(Estimator):
    """It reads the `text` block. Before `fit`, it must have been given its `pretrained` state."""

    kind: Literal["transformer"] = "transformer"
    backbone: str
    """A Hub name or a folder."""
    frozen: bool = False
    window: Annotated[int, Field(ge=16)] = 256
    """In tokens, or as many as the backbone takes."""
    most_windows: Count = 8
    """How many of an example's windows a training step draws. A prediction reads them all."""
    hidden: Count = 512
    dropout: Dropout = 0.1
    vader: bool = False
    contrastive: Share = 0.0
    """The share of the supervised contrastive loss."""
    temperature: Positive = 0.3
    focal: Annotated[float, Field(ge=0)] = 0.0
    """The gamma of focal loss, whose alphas are the classes' weights. 0 is cross-entropy."""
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
        import torch

        from harken.featurize.encoder.backbone import Backbone
        from harken.featurize.encoder.hub import locate

        return {"zip_": Backbone.load(locate(self.backbone)).packed(torch.float32)}

    @keeping_random_state()
    def _learn(self, sample: Sample, seed: int, context: Context) -> None:
        import torch

        from harken.featurize.encoder.backbone import Backbone
        from harken.models.networks.classifier import Classifier, Head
        from harken.models.networks.loop import Fit, Schedule
        from harken.models.networks.objectives import Levels
        from harken.models.networks.weights import weights_of

        pretrained = cast(bytes, self._pretrained["zip_"])
        backbone, (learned, checked) = Backbone.unpacked(pretrained), sample.held_out(seed)
        workers = context.workers if self.contrastive else None  # It compares one worker's rows.
        name = hashlib.sha256(pretrained)
        for part in (learned, checked):
            name.update(
                repr((self, self.version, workers, seed, part.x.tolist(), part.y.tolist())).encode()
            )
            name.update(part.weights.tobytes())
        chances = learned.weights / learned.weights.sum() if self.sampling else None
        if self.sampling:
            learned = replace(learned, weights=np.ones(len(learned.y)))
        torch.manual_seed(seed)
        self.sizes_ = np.array([backbone.embedder.model.config.hidden_size, sample.classes])
        network = Classifier(backbone.embedder, Head(*self._sizes), self.frozen)
        schedule = Schedule(self.epochs, self.rate, self.batch_size, self.patience, seed)
        fit = Fit(
            network,
            Levels(self.focal, self.contrastive, self.temperature, self._sizes[0]),
            replace(self._texts(learned, backbone), most=self.most_windows),
            self._texts(checked, backbone),
            replace(schedule, fading=1 if self.constant_rate else None),
            chances,
        )
        context.train(fit, name.hexdigest()[:16])
        self.zip_, self.safetensors_ = backbone.packed(torch.float16), weights_of(network.head)

    def predict_log_proba(self, x: Matrix) -> Matrix:
        import torch

        from harken.featurize.encoder.backbone import windows_of
        from harken.models.networks.classifier import Head
        from harken.models.networks.weights import restored

        encoder = _encoder(self.zip_)
        texts = windows_of(x, encoder.tokenizer, self.window)
        windows = [window for own in texts for window in own]
        tokens, counts = (torch.tensor(list(map(len, each))) for each in (windows, texts))
        head = restored(self.safetensors_, Head, *self._sizes)
        outputs = head(torch.from_numpy(encoder(windows)), tokens, counts, self._vader(x))
        return log_softmax(outputs[:, : self._sizes[-1]].double().numpy(), axis=1)

    @property
    def _sizes(self) -> tuple[int, int, float, bool, int]:
        return int(self.sizes_[0]), self.hidden, self.dropout, self.vader, int(self.sizes_[1])

    def _texts(self, sample: Sample, backbone: "Backbone") -> "Texts":
        from harken.featurize.encoder.backbone import windows_of
        from harken.models.networks.classifier import Texts
        from harken.models.networks.objectives import weighted_levels

        windows = windows_of(sample.x, backbone.tokenizer, self.window)
        targets = weighted_levels(sample.y, sample.weights, self._sizes[-1])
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
