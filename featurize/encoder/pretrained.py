"""Pretrained networks as transformers loads and trains them, and their forms for inference."""

import copy
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from harken.corpus.errors import UsageError
from harken.featurize.encoder.fused import Layer, Lookup, can_fuse
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.inference import Fused, Network, Padded, Top
from harken.featurize.encoder.packed import Packed
from harken.featurize.encoder.quiet import quiet_transformers
from harken.featurize.scores import NAMES

if TYPE_CHECKING:
    from transformers import PreTrainedModel

ADAPTER_FORMAT = 1


class PretrainedNetwork(nn.Module):
    """A model from transformers, which runs in fp32 if half precision would overflow."""

    def __init__(self, model: "PreTrainedModel") -> None:
        super().__init__()
        self.model = model
        # In half precision, the first DeBERTa's attention mask overflows.
        self.needs_fp32 = model.config.model_type == "deberta"

    def safe_precision(self, device: torch.device) -> AbstractContextManager[object]:
        """Turn mixed precision off in a `with` statement, if this model cannot take it."""
        return torch.autocast(device.type, enabled=False) if self.needs_fp32 else nullcontext()

    def save(self, folder: Path) -> None:
        """Write the model's configuration and weights as a Hugging Face folder."""
        with quiet_transformers():
            self.model.save_pretrained(folder)


class Embedder(PretrainedNetwork):
    """A network that embeds a text as the mean of the last layer's states."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__(_load(pretrained))
        if hasattr(self.model, "pooler"):  # Nothing reads it, and where it is missing it is random.
            self.model.register_module("pooler", None)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        with self.safe_precision(ids.device):
            return _mean(self.model(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    def for_inference(self) -> Network:
        """Convert this network to the form that an encoder runs."""
        if not can_fuse(self.model.config):
            return _padded(self)
        return Fused(Lookup.of(self.model), _fused(layers_of(self.model)), [Top()])


class PretrainedClassifier(PretrainedNetwork):
    """A network that gives the logits of a model's own classification head."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__(_load(pretrained, with_head=True))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.model(ids, mask).logits
        return logits

    def for_inference(self) -> Network:
        """Convert this network to the form that an encoder runs."""
        if not can_fuse(self.model.config):
            return _padded(self)
        base = self.model.base_model
        top = Top(pool=Packed.first, head=_head(self.model))
        return Fused(Lookup.of(base), _fused(layers_of(base)), [top])


class Branch(nn.Module):
    """Copies of some of a model's layers, ending in the three affect heads side by side.

    Affect training adapts these copies. Adapting the model itself would spoil its embedding.
    """

    def __init__(self, model: "PreTrainedModel", layers: range) -> None:
        super().__init__()
        self.fork = layers.start
        self.layers = copy.deepcopy(layers_of(model)[layers.start : layers.stop])
        self.norm = nn.LayerNorm(model.config.hidden_size, elementwise_affine=False)
        self.heads = nn.Linear(model.config.hidden_size, len(NAMES))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Compute the logits from the states that enter the model's layer number `fork`."""
        bias = torch.where(mask[:, None, None, :], 0.0, -torch.inf).to(states.dtype)
        for layer in self.layers:
            states = layer(states, bias)
        with torch.autocast(states.device.type, enabled=False):
            logits: Tensor = self.heads(self.norm(_mean(states, mask)))
        return logits

    @classmethod
    def from_adapter(cls, model: "PreTrainedModel", adapter: Mapping[str, Tensor]) -> Self:
        """Build the branch that `adapter` describes, with its low-rank updates merged in."""
        if int(adapter["format"]) > ADAPTER_FORMAT:
            raise UsageError("This affect adapter is from a newer Harken. Upgrade Harken.")
        if int(adapter["format"]) < ADAPTER_FORMAT:
            raise UsageError("This affect adapter is damaged, or is not Harken's.")
        branch = cls(model, range(*adapter["layers"].tolist()))
        with torch.no_grad():
            for name, module in branch.layers.named_modules(prefix="layers"):
                if isinstance(module, nn.Linear):
                    module.weight += adapter[f"{name}.up"].float() @ adapter[f"{name}.down"].float()
            branch.heads.weight.copy_(adapter["heads.weight"])
            branch.heads.bias.copy_(adapter["heads.bias"])
        return branch


def one_pass(pretrained: Pretrained, adapter: Mapping[str, Tensor]) -> Fused:
    """Build a network that gives the 35 affect logits, then the model's untouched embedding."""
    model = _load(pretrained)
    try:
        branch = Branch.from_adapter(model, adapter)
    except (KeyError, RuntimeError) as error:
        raise UsageError(
            f"The affect adapter was not trained on {pretrained.name}. "
            "Use the description that train-affect wrote beside it."
        ) from error
    layers = _fused(layers_of(model))
    affect = Top(_fused(branch.layers), head=nn.Sequential(branch.norm, branch.heads))
    embedding = Top(layers[branch.fork :])
    return Fused(Lookup.of(model), trunk=layers[: branch.fork], tops=[affect, embedding])


def layers_of(model: Any) -> nn.ModuleList:
    """Get the transformer layers of a BERT- or RoBERTa-family model, and refuse any other."""
    if not can_fuse(model.config):
        raise UsageError(
            f"This {model.config.model_type} model cannot carry an affect adapter. "
            "Choose one of the BERT or RoBERTa family, with GELU."
        )
    layers = model.get_submodule("encoder.layer")
    assert isinstance(layers, nn.ModuleList)
    return layers


def _fused(layers: nn.ModuleList) -> list[Layer]:
    return [Layer.of(layer) for layer in layers]


def _padded(network: PretrainedNetwork) -> Padded:
    return Padded(network.eval(), padding=network.model.config.pad_token_id or 0)


def _head(model: Any) -> nn.Module:
    """Build the layers that turn the state of a text's first token into its logits."""
    classifier = model.classifier
    if model.config.model_type == "bert":
        return nn.Sequential(model.bert.pooler.dense, nn.Tanh(), classifier)
    activation = nn.GELU() if model.config.model_type == "electra" else nn.Tanh()
    return nn.Sequential(classifier.dense, activation, classifier.out_proj)


def _mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def load_weights(auto: Any, pretrained: Pretrained) -> tuple["PreTrainedModel", list[str]]:
    """Load a model in fp32 with one of transformers' Auto classes, and name its missing weights."""
    with quiet_transformers():
        model, report = auto.from_pretrained(
            pretrained.folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
        )
    return model, sorted(report["missing_keys"])


def _load(pretrained: Pretrained, with_head: bool = False) -> "PreTrainedModel":
    # This takes seconds, which a worker that only runs a fused network never spends.
    from transformers import AutoModel, AutoModelForSequenceClassification

    auto: Any = AutoModelForSequenceClassification if with_head else AutoModel
    try:
        model, missing = load_weights(auto, pretrained)
    except Exception as error:  # Each kind of damage raises a class of its own.
        raise UsageError(f"Cannot load the model {pretrained.name}: {error}") from error
    # transformers fills missing weights with random numbers, which would give plausible noise.
    missing = [key for key in missing if not key.startswith("pooler.")]
    if missing:
        raise UsageError(
            f"The model {pretrained.name} has no trained weights for {missing[0]}. "
            "Choose a model that was trained for this job."
        )
    return model
