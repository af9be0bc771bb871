"""The two recurrent networks of Bayram and Benhiba (2022)."""

import torch
from torch import Tensor, nn

from harken.featurize.scores import NAMES


class Forecaster(nn.Module):
    """An LSTM that predicts a post's affect scores from those of the posts before it."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.encoder = nn.LSTM(len(NAMES), hidden, batch_first=True)
        self.decoder = nn.LSTM(hidden, hidden, batch_first=True)
        self.dense = nn.Linear(hidden, len(NAMES))

    def forward(self, past: Tensor) -> Tensor:
        with torch.autocast(past.device.type, enabled=False):  # Too small to gain from it.
            encoded, _ = self.encoder(past)
            decoded, _ = self.decoder(encoded[:, -1:])
            forecast: Tensor = self.dense(decoded[:, 0])
        return forecast


class BiGru(nn.Module):
    """A GRU that reads a timeline in both directions, and gives the logits of the levels."""

    def __init__(self, width: int, hidden: int, dense: int, dropout: float, classes: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, hidden, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * hidden, dense), nn.ReLU(), nn.Linear(dense, classes)
        )

    def forward(self, posts: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(
            posts, lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        with torch.autocast(posts.device.type, enabled=False):
            _, last_states = self.gru(packed)
            logits: Tensor = self.head(torch.cat(list(last_states), dim=1))
        return logits
