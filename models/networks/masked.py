"""Masked-language training (Devlin et al. 2019), to teach a backbone a community's words."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForMaskedLM

from harken.corpus.errors import UsageError
from harken.featurize.encoder.batching import pad
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.pretrained import PretrainedNetwork, load_weights
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.examples import Rows

_ASKED = 0.15


class MaskedModel(PretrainedNetwork):
    """It gives each row's loss."""

    def __init__(self, checkpoint: Pretrained) -> None:
        try:
            model, missing = load_weights(AutoModelForMaskedLM, checkpoint)
        except Exception as error:  # Each kind of damage raises a class of its own.
            raise UsageError(f"{checkpoint.name} cannot fill in masks: {error}") from error
        super().__init__(model)
        self.has_new_head = bool(missing)

    def forward(self, ids: Tensor, mask: Tensor, asked: Tensor, truth: Tensor) -> Tensor:
        # A score for every word costs more than the encoder, so only the asked places get one.
        words = self.model.get_output_embeddings()
        with (
            self.safe_precision(ids.device),
            words.register_forward_pre_hook(lambda _, states: states[0][asked]),
        ):
            logits = self.model(input_ids=ids, attention_mask=mask).logits
        losses = functional.cross_entropy(logits.float(), truth[asked], reduction="none")
        return losses.new_zeros(asked.shape).masked_scatter(asked, losses).sum(1) / asked.sum(1)


@dataclass(frozen=True)
class Passages:
    ids: Sequence[list[int]]
    tokenizer: Tokenizer
    same_masks: bool = False
    """For validation, so that epochs can be compared."""

    @property
    def lengths(self) -> list[int]:
        return list(map(len, self.ids))

    @property
    def targets(self) -> Tensor:
        return torch.zeros(len(self.ids))

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        truth, mask = pad([self.ids[row] for row in rows], self.tokenizer.padding)
        chance = torch.Generator().manual_seed(int(rows[0])) if self.same_masks else None
        place, way = torch.rand(2, *truth.shape, generator=chance)
        # Neither the opening nor the closing token is asked, and one of the others always is.
        place[:, 0] = 2
        place[~functional.pad(mask[:, 1:], (0, 1))] = 2
        asked = (place < _ASKED) | (place == place.amin(1, keepdim=True))
        other = torch.randint(self.tokenizer.size, truth.shape, generator=chance)
        shown = torch.where(way < 0.8, self.tokenizer.masking, torch.where(way < 0.9, other, truth))
        return torch.where(asked, shown, truth), mask, asked, truth


class OwnLoss:
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs.mean()

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        return -outputs.mean().item()
