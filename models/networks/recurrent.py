"""The two recurrent networks of Bayram and Benhiba (2022)."""

import torch
from torch import Tensor, nn

from harken.featurize.scores import NAMES


class Forecaster(nn.Module):
    """From the affect of some posts to that of the next."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.encoder = nn.LSTM(len(NAMES), hidden, batch_first=True)
        self.decoder = nn.LSTM(hidden, hidden, batch_first=True)
        self.dense = nn.Linear(hidden, len(NAMES))

    def forward(self, past: Tensor) -> Tensor:
        with torch.autocast(past.device.type, enabled=False):  # Too small to gain from it.
            decoded = self.decoder(self.encoder(past)[0][:, -1:])[0]
            forecast: Tensor = self.dense(decoded[:, 0])
        return forecast


class BiGru(nn.Module):
    """From a timeline, read in both directions, to the log-odds of each level."""

    def __init__(self, width: int, hidden: int, dense: int, dropout: float, classes: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, hidden, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * hidden, dense), nn.ReLU(), nn.Linear(dense, classes)
        )

    def forward(self, posts: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(posts, lengths.cpu(), True, False)
        with torch.autocast(posts.device.type, enabled=False):
            logits: Tensor = self.head(torch.cat(list(self.gru(packed)[1]), dim=1))
        return logits
