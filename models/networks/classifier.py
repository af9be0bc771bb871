"""An encoder over the windows of a text, under a head that gives the text's level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from harken.featurize.encoder.backbone import WindowIds
from harken.featurize.encoder.batching import by_length, pad
from harken.featurize.encoder.pretrained import Embedder
from harken.featurize.examples import Rows

VADER_SCORES = 4
# Past this many tokens in a step, states are computed again for the backward pass, and not kept.
_KEPT_TOKENS = {"cpu": 6000, "cuda": 16_000}
_PADDED_TOKENS = {"cpu": 1024, "cuda": 65536}
_LEAST_FILLED = {"cpu": 0.75, "cuda": 0.0}


class Head(nn.Module):
    """The layers that pool a text's windows by attention, and give its level."""

    def __init__(self, width: int, hidden: int, dropout: float, vader: bool, classes: int) -> None:
        super().__init__()
        # At first, a window counts by its length. It can then learn to heed the one that matters.
        self.heed = nn.Parameter(torch.zeros(width))
        self.vader = nn.Sequential(nn.Linear(VADER_SCORES, hidden), nn.GELU()) if vader else None
        self.layers = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(width + hidden if vader else width, hidden),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, classes),
        )

    def forward(self, windows: Tensor, tokens: Tensor, counts: Tensor, vader: Tensor) -> Tensor:
        """Give each text's logits, then its embedding, then that of any VADER scores.

        `tokens` has each window's length, and `counts` has each text's number of windows.
        """
        with torch.autocast(windows.device.type, enabled=False):
            windows = functional.layer_norm(windows, windows.shape[1:])
            attention = windows @ self.heed + tokens.log()
            sizes = counts.tolist()
            by_text = zip(attention.split(sizes), windows.split(sizes), strict=True)
            parts = [torch.stack([logits.softmax(0) @ states for logits, states in by_text])]
            if self.vader:
                parts.append(self.vader(vader))
            joined = torch.cat(parts, dim=1)
            return torch.cat([self.layers(joined), joined], dim=1)


class Classifier(nn.Module):
    """An encoder, fine-tuned or frozen, under a head."""

    def __init__(self, embedder: Embedder, head: Head, frozen: bool) -> None:
        super().__init__()
        self.embedder = embedder.requires_grad_(not frozen)
        self.head = head
        self.cache: dict[bytes, Tensor] | None = {} if frozen else None

    def forward(self, ids: Tensor, mask: Tensor, counts: Tensor, vader: Tensor) -> Tensor:
        windows = self._embedded(ids, mask) if self.cache is None else self._cached(ids, mask)
        outputs: Tensor = self.head(windows, mask.sum(1), counts, vader)
        return outputs

    def _embedded(self, ids: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(1).tolist()
        device = ids.device.type
        batches = list(by_length(lengths, _PADDED_TOKENS[device], _LEAST_FILLED[device]))
        parts = []
        tokens = 0
        for rows in batches:
            longest = lengths[rows[0]]
            batch_ids = ids[rows, :longest]
            batch_mask = mask[rows, :longest]
            tokens += batch_ids.numel()
            if self.embedder.training and tokens > _KEPT_TOKENS[device]:
                parts.append(checkpoint(self.embedder, batch_ids, batch_mask, use_reentrant=False))
            else:
                parts.append(self.embedder(batch_ids, batch_mask))
        return torch.cat(parts)[np.concatenate(batches).argsort()]

    def _cached(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Embed only new windows, so that a frozen encoder reads each once in all the epochs."""
        assert self.cache is not None
        windows = zip(ids.cpu().numpy(), mask.cpu().numpy(), strict=True)
        keys = [window[is_real].tobytes() for window, is_real in windows]
        new = [row for row, key in enumerate(keys) if key not in self.cache]
        if new:
            self.embedder.eval()
            for row, embedding in zip(new, self._embedded(ids[new], mask[new]), strict=True):
                self.cache[keys[row]] = embedding
        return torch.stack([self.cache[key] for key in keys])


@dataclass(frozen=True)
class Texts:
    """Texts for the training loop. Of one with over `most` windows, each step draws that many."""

    windows: Sequence[WindowIds]
    vader: Tensor
    targets: Tensor
    padding: int
    most: int | None = None

    @property
    def lengths(self) -> list[int]:
        """The number of tokens that a step reads of each text."""
        return [sum(map(len, windows[: self.most])) for windows in self.windows]

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        """Gather the arguments of `Classifier` for these rows."""
        drawn = [self._drawn(self.windows[row]) for row in rows]
        ids, mask = pad([window for windows in drawn for window in windows], self.padding)
        return ids, mask, torch.tensor(list(map(len, drawn))), self.vader[rows]

    def _drawn(self, windows: WindowIds) -> WindowIds:
        if self.most is None or len(windows) <= self.most:
            return windows
        return [windows[place] for place in torch.randperm(len(windows))[: self.most]]
