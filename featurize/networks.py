"""The networks that an encoder can run. Each maps padded ids and their mask to a row per text."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoModelForSequenceClassification, PreTrainedModel

from corpus.errors import UsageError
from featurize.checkpoints import Checkpoint
from featurize.scores import NAMES

ADAPTER_FORMAT = 1


class Embedder(nn.Module):
    """The mean of the last layer's states."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = _load(AutoModel, checkpoint)
        if hasattr(self.model, "pooler"):  # Nothing reads it, and where it is missing it is random.
            self.model.register_module("pooler", None)
        # In half precision, the first DeBERTa's attention mask overflows.
        self.needs_fp32 = self.model.config.model_type == "deberta"

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        with torch.autocast(ids.device.type, enabled=False) if self.needs_fp32 else nullcontext():
            return _mean(self.model(input_ids=ids, attention_mask=mask).last_hidden_state, mask)


class Classifier(nn.Module):
    """The logits of a model's own classification head."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = _load(AutoModelForSequenceClassification, checkpoint)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.model(ids, mask).logits
        return logits


class Branch(nn.Module):
    """Copies of some of a model's layers, ending in the three affect heads side by side.

    Affect training adapts these copies. Adapting the model itself would spoil its embedding.
    """

    def __init__(self, model: PreTrainedModel, layers: range) -> None:
        super().__init__()
        self.fork = layers.start
        self.layers = copy.deepcopy(layers_of(model)[layers.start : layers.stop])
        self.heads = nn.Linear(model.config.hidden_size, len(NAMES))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Logits from the states that enter the model's layer number `fork`."""
        pooled = _mean(_through(self.layers, states, mask), mask)
        with torch.autocast(pooled.device.type, enabled=False):
            logits: Tensor = self.heads(functional.layer_norm(pooled, pooled.shape[-1:]))
        return logits

    @classmethod
    def from_adapter(cls, model: PreTrainedModel, adapter: Mapping[str, Tensor]) -> Self:
        """Build the branch that `adapter` describes, with its low-rank updates merged in."""
        if int(adapter["format"]) != ADAPTER_FORMAT:
            raise UsageError("This affect adapter is from a newer Harken. Upgrade Harken.")
        branch = cls(model, range(*adapter["layers"].tolist()))
        with torch.no_grad():
            for name, module in branch.layers.named_modules(prefix="layers"):
                if isinstance(module, nn.Linear):
                    module.weight += adapter[f"{name}.up"].float() @ adapter[f"{name}.down"].float()
            branch.heads.weight.copy_(adapter["heads.weight"])
            branch.heads.bias.copy_(adapter["heads.bias"])
        return branch


class OnePass(nn.Module):
    """The 35 affect logits, then the model's own untouched embedding."""

    def __init__(self, checkpoint: Checkpoint, adapter: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.model = _load(AutoModel, checkpoint)
        try:
            self.branch = Branch.from_adapter(self.model, adapter)
        except (KeyError, RuntimeError) as error:
            raise UsageError(
                f"The affect adapter was not trained on {checkpoint.name}. "
                "Use the description that train-affect wrote beside it."
            ) from error
        layers = layers_of(self.model)
        self.top = layers[self.branch.fork :]
        del layers[self.branch.fork :]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.model(ids, mask).last_hidden_state
        embedding = _mean(_through(self.top, states, mask), mask)
        return torch.cat([self.branch(states, mask), embedding], dim=1)


def layers_of(model: PreTrainedModel) -> nn.ModuleList:
    """The transformer layers of a BERT- or RoBERTa-family model."""
    try:
        layers = model.get_submodule("encoder.layer")
    except AttributeError:
        raise UsageError(
            f"A {model.config.model_type} model cannot carry an affect adapter. "
            "Choose one of the BERT or RoBERTa family."
        ) from None
    assert isinstance(layers, nn.ModuleList)
    return layers


def _through(layers: nn.Module, states: Tensor, mask: Tensor) -> Tensor:
    bias = torch.where(mask[:, None, None, :], 0.0, -torch.inf).to(states.dtype)
    for layer in layers.children():
        states = layer(states, bias)
    return states


def _mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _load(auto: Any, checkpoint: Checkpoint) -> PreTrainedModel:
    try:
        model, report = auto.from_pretrained(
            checkpoint.folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
        )
    except Exception as error:  # Each kind of damage raises a class of its own.
        raise UsageError(f"Cannot load the model {checkpoint.name}: {error}") from error
    # transformers fills missing weights with random numbers, which would give plausible noise.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise UsageError(
            f"The model {checkpoint.name} has no trained weights for {missing[0]}. "
            "Choose a model that was trained for this job."
        )
    assert isinstance(model, PreTrainedModel)
    return model
