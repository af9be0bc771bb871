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

_MASKED_SHARE = 0.15


class MaskedModel(PretrainedNetwork):
    """A backbone under the head that predicts masked tokens."""

    def __init__(self, pretrained: Pretrained) -> None:
        try:
            model, missing = load_weights(AutoModelForMaskedLM, pretrained)
        except Exception as error:  # Each kind of damage raises a class of its own.
            raise UsageError(f"{pretrained.name} cannot fill in masks: {error}") from error
        super().__init__(model)
        self.has_new_head = bool(missing)

    def forward(self, ids: Tensor, mask: Tensor, masked: Tensor, truth: Tensor) -> Tensor:
        """Compute each row's mean loss over its masked tokens."""
        # A score for every word costs more than the encoder, so only the masked places get one.
        words = self.model.get_output_embeddings()
        with (
            self.safe_precision(ids.device),
            words.register_forward_pre_hook(lambda _, states: states[0][masked]),
        ):
            logits = self.model(input_ids=ids, attention_mask=mask).logits
        losses = functional.cross_entropy(logits.float(), truth[masked], reduction="none")
        by_place = losses.new_zeros(masked.shape).masked_scatter(masked, losses)
        return by_place.sum(1) / masked.sum(1)


@dataclass(frozen=True)
class Passages:
    """Tokenised passages for the training loop, which masks them anew at each step."""

    ids: Sequence[list[int]]
    tokenizer: Tokenizer
    same_masks: bool = False
    """Whether to mask the same tokens each time, so that epochs can be compared."""

    @property
    def lengths(self) -> list[int]:
        """The number of tokens in each passage."""
        return list(map(len, self.ids))

    @property
    def targets(self) -> Tensor:
        """Zeros, since the model computes its own loss."""
        return torch.zeros(len(self.ids))

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        """Mask some tokens of these rows, and gather the arguments of `MaskedModel`."""
        truth, mask = pad([self.ids[row] for row in rows], self.tokenizer.padding)
        generator = torch.Generator().manual_seed(int(rows[0])) if self.same_masks else None
        draw, kind = torch.rand(2, *truth.shape, generator=generator)
        # Neither the opening nor the closing token is masked, and one of the others always is.
        draw[:, 0] = torch.inf
        draw[~functional.pad(mask[:, 1:], (0, 1))] = torch.inf
        masked = (draw < _MASKED_SHARE) | (draw == draw.amin(1, keepdim=True))
        # Of the masked tokens, 80% show the mask, 10% a random token and 10% themselves.
        random_ids = torch.randint(self.tokenizer.size, truth.shape, generator=generator)
        shown = torch.where(kind < 0.9, random_ids, truth)
        shown = torch.where(kind < 0.8, self.tokenizer.masking, shown)
        return torch.where(masked, shown, truth), mask, masked, truth


class OwnLoss:
    """The objective of a network whose outputs are already its rows' losses."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Average the rows' losses."""
        return outputs.mean()

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        """Negate the mean loss, so that higher is better."""
        return -outputs.mean().item()
