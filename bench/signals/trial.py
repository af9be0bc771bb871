"""Fine-tune a small network on labelled passages, to draw more of them and to see what they teach.

It is a trial: `harken score` does not use it.
"""

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from bench.signals.labels import SIGNALS

_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
_BACKBONE_RATE = 8e-5
# At the backbone's rate, the head barely learns the rare signals.
_HEAD_RATE = 3e-3
_BATCH = 32
_MOST_TOKENS = 96


class Trial(torch.nn.Module):
    """Gives each passage its chance of each signal, from the mean of its tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(_BACKBONE)
        self.backbone = AutoModel.from_pretrained(_BACKBONE, attention_probs_dropout_prob=0.0)
        self.head = torch.nn.Linear(self.backbone.config.hidden_size, len(SIGNALS))

    def forward(self, texts: pd.Series) -> torch.Tensor:
        tokens = self.tokenizer(
            list(texts), padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        with torch.autocast("cpu", torch.bfloat16):
            states = self.backbone(**tokens).last_hidden_state
        mask = tokens.attention_mask.unsqueeze(-1)
        return self.head((states.float() * mask).sum(dim=1) / mask.sum(dim=1))

    def chances(self, texts: pd.Series) -> pd.DataFrame:
        """Give a column of chances for each signal, with the index of `texts`."""
        chances = np.empty((len(texts), len(SIGNALS)), np.float32)
        self.eval()
        with torch.inference_mode():
            for rows in _batches(texts, np.random.default_rng(0)):
                chances[rows] = self(texts.iloc[rows]).sigmoid().numpy()
        return pd.DataFrame(chances, index=texts.index, columns=SIGNALS)


def fit(labelled: pd.DataFrame, *, epochs: int = 3, seed: int = 0) -> Trial:
    """Train on a `text` column and one for each signal. A missing value teaches nothing."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    targets = torch.tensor(labelled[SIGNALS].to_numpy(np.float32))
    trial = Trial().train()
    # Each signal starts at its share of the labels, so that no steps are spent on learning that.
    trial.head.bias.data = targets.nanmean(dim=0).nan_to_num().logit(eps=1e-3)

    batches = [rows for _ in range(epochs) for rows in _batches(labelled.text, random)]
    groups = [
        {"params": trial.backbone.parameters(), "lr": _BACKBONE_RATE},
        {"params": trial.head.parameters(), "lr": _HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    for rows in batches:
        is_known = ~targets[rows].isnan()
        logits = trial(labelled.text.iloc[rows])
        binary_cross_entropy_with_logits(logits[is_known], targets[rows][is_known]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return trial


def _batches(texts: pd.Series, random: np.random.Generator) -> list[np.ndarray]:
    """Group rows of about the same length, which need little padding, in a random order."""
    rough_lengths = texts.str.len().to_numpy() + random.uniform(0, 20, len(texts))
    batches = np.array_split(np.argsort(rough_lengths), max(1, len(texts) // _BATCH))
    return [batches[index] for index in random.permutation(len(batches))]
