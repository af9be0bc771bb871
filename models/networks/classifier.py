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
    """It gives the logits, then the text's embedding, then that of any VADER scores."""

    def __init__(self, width: int, hidden: int, dropout: float, vader: bool, classes: int) -> None:
        super().__init__()
        # At first, a window counts by its length. It can then learn to heed the one that matters.
        self.heed = nn.Parameter(torch.zeros(width))
        self.vader = nn.Sequential(nn.Linear(VADER_SCORES, hidden), nn.GELU()) if vader else None
        self.layers = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(width + hidden * vader, hidden),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, classes),
        )

    def forward(self, windows: Tensor, tokens: Tensor, counts: Tensor, vader: Tensor) -> Tensor:
        with torch.autocast(windows.device.type, enabled=False):
            windows = functional.layer_norm(windows, windows.shape[1:])
            heeded = (windows @ self.heed + tokens.log()).split(counts.tolist())
            pairs = zip(heeded, windows.split(counts.tolist()), strict=True)
            parts = [torch.stack([heed.softmax(0) @ own for heed, own in pairs])]
            joined = torch.cat(parts + ([self.vader(vader)] if self.vader else []), dim=1)
            return torch.cat([self.layers(joined), joined], dim=1)


class Classifier(nn.Module):
    def __init__(self, embedder: Embedder, head: Head, frozen: bool) -> None:
        super().__init__()
        self.embedder, self.head = embedder.requires_grad_(not frozen), head
        self.known: dict[bytes, Tensor] | None = {} if frozen else None

    def forward(self, ids: Tensor, mask: Tensor, counts: Tensor, vader: Tensor) -> Tensor:
        windows = self._embedded(ids, mask) if self.known is None else self._recalled(ids, mask)
        outputs: Tensor = self.head(windows, mask.sum(1), counts, vader)
        return outputs

    def _embedded(self, ids: Tensor, mask: Tensor) -> Tensor:
        lengths, device = mask.sum(1).tolist(), ids.device.type
        batches = list(by_length(lengths, _PADDED_TOKENS[device], _LEAST_FILLED[device]))
        parts, tokens = [], 0
        for rows in batches:
            own = ids[rows, : lengths[rows[0]]], mask[rows, : lengths[rows[0]]]
            tokens += own[0].numel()
            if self.embedder.training and tokens > _KEPT_TOKENS[device]:
                parts.append(checkpoint(self.embedder, *own, use_reentrant=False))
            else:
                parts.append(self.embedder(*own))
        return torch.cat(parts)[np.concatenate(batches).argsort()]

    def _recalled(self, ids: Tensor, mask: Tensor) -> Tensor:
        """A frozen encoder reads each window once, however many the epochs."""
        assert self.known is not None
        keys = [
            own[real].tobytes()
            for own, real in zip(ids.cpu().numpy(), mask.cpu().numpy(), strict=True)
        ]
        if new := [row for row, key in enumerate(keys) if key not in self.known]:
            self.embedder.eval()
            self.known.update(
                zip((keys[row] for row in new), self._embedded(ids[new], mask[new]), strict=True)
            )
        return torch.stack([self.known[key] for key in keys])


@dataclass(frozen=True)
class Texts:
    """Rows for the loop. Of a text with over `most` windows, each step draws that many."""

    windows: Sequence[WindowIds]
    vader: Tensor
    targets: Tensor
    padding: int
    most: int | None = None

    @property
    def lengths(self) -> list[int]:
        return [sum(map(len, own[: self.most])) for own in self.windows]

    def inputs(self, rows: Rows) -> tuple[Tensor, ...]:
        drawn = [self._drawn(self.windows[row]) for row in rows]
        ids, mask = pad([window for own in drawn for window in own], self.padding)
        return ids, mask, torch.tensor(list(map(len, drawn))), self.vader[rows]

    def _drawn(self, windows: WindowIds) -> WindowIds:
        if self.most is None or len(windows) <= self.most:
            return windows
        return [windows[place] for place in torch.randperm(len(windows))[: self.most]]
