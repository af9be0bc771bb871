"""Train the affect adapter: LoRA on a branch of a frozen encoder, and three heads."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from harken.corpus.errors import UsageError
from harken.featurize.encoder.affect import activate_groups
from harken.featurize.encoder.batching import pad
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.pretrained import ADAPTER_FORMAT, Branch, Embedder, layers_of
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.examples import Rows
from harken.featurize.scores import GROUPS, MULTI_LABEL, SLICES
from harken.featurize.text.cleaning import Cleaning
from harken.models.affect.data import Labelled, rows_of
from harken.models.affect.metrics import best_thresholds, figures
from harken.models.networks.loop import Fit, Schedule

# The tweet emotion set is a fourteenth the size of the others.
_TWEET_REPEATS = 3
# A GoEmotions row adds up 28 losses, where the others have one.
_MULTI_LABEL_WEIGHT = 0.3


class Learner(nn.Module):
    """The frozen layers below the fork, and the branch that learns above them."""

    def __init__(self, pretrained: Pretrained, depth: int, rank: int) -> None:
        super().__init__()
        # Eager attention has the faster backward pass on a CPU.
        self.trunk = Embedder(pretrained).model.requires_grad_(False)
        self.trunk.set_attn_implementation("eager")
        layers = layers_of(self.trunk)
        fork = len(layers) // 2
        if fork + depth > len(layers):
            raise UsageError(f"--layers can be at most {len(layers) - fork} for this backbone.")
        self.branch = Branch(self.trunk, range(fork, fork + depth))
        del layers[fork:]
        lora = LoraConfig(r=rank, lora_alpha=32, target_modules=["query", "key", "value", "dense"])
        inject_adapter_in_model(lora, self.branch)
        self.branch.heads.requires_grad_(True)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.branch(self.trunk.eval()(ids, mask).last_hidden_state, mask)
        return logits

    def adapter(self) -> bytes:
        """Write what was learned as the safetensors file that `Branch.from_adapter` reads."""
        weights: dict[str, Any] = dict(self.branch.heads.named_parameters(prefix="heads"))
        for name, module in self.branch.named_modules():
            if isinstance(module, LoraLayer):
                weights[f"{name}.down"] = module.lora_A["default"].weight
                weights[f"{name}.up"] = module.lora_B["default"].weight * module.scaling["default"]
        tensors = {name: weight.detach().half() for name, weight in weights.items()}
        fork = self.branch.fork
        tensors["format"] = torch.tensor(ADAPTER_FORMAT)
        tensors["layers"] = torch.tensor([fork, fork + len(self.branch.layers)])
        return save(tensors)


@dataclass(frozen=True)
class _Texts:
    ids: list[list[int]]
    lengths: list[int]
    targets: Tensor
    padding: int

    def inputs(self, rows: Rows) -> tuple[Tensor, Tensor]:
        return pad([self.ids[row] for row in rows], self.padding)


@dataclass(frozen=True)
class _Objective:
    class_weights: Tensor
    """One for each score: what a row of that class counts for."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weighted = targets.nan_to_num() * self.class_weights.to(targets.device)
        total = outputs.new_zeros(())
        for group, columns in SLICES.items():
            rows = ~targets[:, columns.start].isnan()
            logits = outputs[rows, columns]
            truth = weighted[rows, columns]
            if group == MULTI_LABEL:
                losses = functional.binary_cross_entropy_with_logits(
                    logits, truth, reduction="none"
                )
                total = total + _MULTI_LABEL_WEIGHT * losses.sum()
            else:
                total = total - (truth * logits.log_softmax(1)).sum()
        return total / len(outputs)

    def score(self, outputs: Tensor, targets: Tensor) -> float:
        scores = activate_groups(outputs.numpy())
        truth = targets.numpy()
        return fmean(figures(scores, truth, best_thresholds(scores, truth)).values())


def prepare(
    learner: Learner,
    pretrained: Pretrained,
    training: Labelled,
    validation: Labelled,
    schedule: Schedule,
) -> Fit:
    """Initialise the learner's heads, and set up its fit to the three sets at once."""
    tokenizer = Tokenizer(pretrained, Cleaning())
    shares = torch.from_numpy(np.nanmean(training.targets, axis=0)).clamp(1e-4, 1 - 1e-4)
    # Sentiment is judged by its mean recall, so its three classes count alike.
    weights = torch.ones_like(shares)
    sentiment = SLICES["sentiment"]
    weights[sentiment] = 1 / (shares[sentiment] * len(GROUPS["sentiment"]))
    # Starting from each emotion's base rate saves the steps that learning it would take.
    with torch.no_grad():
        learner.branch.heads.weight *= 0.1
        learner.branch.heads.bias[SLICES[MULTI_LABEL]] = shares[SLICES[MULTI_LABEL]].logit()
    return Fit(
        learner,
        _Objective(weights),
        _tokenized(training, tokenizer, tweet_repeats=_TWEET_REPEATS),
        _tokenized(validation, tokenizer, tweet_repeats=1),
        schedule,
    )


def _tokenized(labelled: Labelled, tokenizer: Tokenizer, tweet_repeats: int) -> _Texts:
    ids = tokenizer(labelled.texts)
    repeats = np.where(rows_of("tweet", labelled.targets), tweet_repeats, 1)
    # A label is for a whole text, so one too long for the model is left out, not cut.
    repeats[[len(text_ids) > tokenizer.limit for text_ids in ids]] = 0
    rows = np.arange(len(ids)).repeat(repeats)
    return _Texts(
        ids=[ids[row] for row in rows],
        lengths=[len(ids[row]) for row in rows],
        targets=torch.from_numpy(labelled.targets[rows]),
        padding=tokenizer.padding,
    )
