"""Tiny real checkpoints with random weights, and a Hub cache to publish them in."""

import json
import string
from dataclasses import dataclass
from pathlib import Path

_SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def _save(folder, family, labels, seed, **config):
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        family, intermediate_size=32, initializer_range=0.3, **_SMALL, **config
    )
    if labels:
        config.num_labels = labels
    auto = transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    return model


def bert(folder, labels=0, seed=0, family="bert", **config):
    characters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters]
    vocabulary += [f"##{c}" for c in characters]
    model = _save(folder, family, labels, seed, vocab_size=len(vocabulary), **config)
    Path(folder, "vocab.txt").write_text("\n".join(vocabulary))
    return model


def electra(folder, labels=0):
    return bert(folder, labels, family="electra", embedding_size=8)


def roberta(folder, labels=0, positions=66, family="roberta", special=_SPECIAL, **config):
    """Its tokenizer states no limit, as those of several published models do not."""
    from tokenizers.pre_tokenizers import ByteLevel

    vocabulary = [*special, *sorted(ByteLevel.alphabet()), "<mask>"]
    size = len(vocabulary)
    model = _save(
        folder, family, labels, 0, vocab_size=size, max_position_embeddings=positions, **config
    )
    Path(folder, "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(vocabulary)}))
    Path(folder, "merges.txt").write_text("#version: 0.2\n")
    return model


def deberta(folder, labels=0):
    """With relative positions only, as the published one has."""
    relative = {"relative_attention": True, "pos_att_type": "c2p|p2c"}
    special = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
    return roberta(folder, labels, 64, "deberta", special, position_biased_input=False, **relative)


def bertweet(folder, labels=0):
    """With a slow tokenizer, 130 positions, and weights in the older format."""
    import torch

    pieces = [c + end for c in string.ascii_letters + ".@" for end in ("", "@@")] + ["qz"]
    model = _save(
        folder,
        "roberta",
        labels,
        0,
        vocab_size=len(pieces) + 5,
        max_position_embeddings=130,
        tokenizer_class="BertweetTokenizer",
    )
    Path(folder, "model.safetensors").unlink()
    torch.save(model.state_dict(), Path(folder, "pytorch_model.bin"))
    Path(folder, "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    Path(folder, "bpe.codes").write_text("q z</w> 1\n")
    return model


@dataclass
class Hub:
    cache: Path

    def publish(self, name, commit="a" * 40):
        """Point the model's main branch at a commit, and return that commit's folder to fill."""
        repository = self.cache / f"models--{name.replace('/', '--')}"
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        return repository / "snapshots" / commit
