"""A backbone is a pretrained encoder that a model is fine-tuned from."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import torch

from harken.corpus.errors import UsageError
from harken.corpus.io.scratch import scratch
from harken.featurize.encoder.batching import Encoder
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.pretrained import Embedder
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import Splitter
from harken.featurize.text.cleaning import Cleaning

# The time of BERTweet's normaliser grows with the square of a run without spaces.
_LONG_RUN = re.compile(r"(?<!\S)(?!https?://)\S{200,}")
WindowIds = list[list[int]]
"""The ids of each window of one text."""


@dataclass(frozen=True)
class Backbone:
    """An encoder with its tokenizer.

    Packed into bytes, it reaches workers and saved models without the Hub.
    """

    tokenizer: Tokenizer
    embedder: Embedder

    @classmethod
    def load(cls, pretrained: Pretrained) -> Self:
        """Load a pretrained model, and check that it runs as an encoder."""
        tokenizer = Tokenizer(pretrained, Cleaning(), normalised=True)
        backbone = cls(tokenizer, Embedder(pretrained))
        try:
            backbone.encoder()(tokenizer(["A first text.", "Another."]))
        except Exception as error:
            raise UsageError(f"{pretrained.name} does not run as an encoder: {error}") from error
        return backbone

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        """Load a backbone from the bytes that `packed` gave."""
        with scratch() as folder:
            zipfile.ZipFile(io.BytesIO(packed)).extractall(folder / "backbone")
            return cls.load(
                Pretrained(name="in the saved model", revision="", folder=folder / "backbone")
            )

    def encoder(self) -> Encoder:
        """Build the encoder that runs this backbone for inference."""
        return Encoder(self.tokenizer, self.embedder.for_inference())

    def packed(self, dtype: torch.dtype) -> bytes:
        """Zip the backbone as a Hugging Face folder. The same weights give the same bytes."""
        packed = io.BytesIO()
        with scratch() as folder, zipfile.ZipFile(packed, "w") as archive:
            self.embedder.cpu().to(dtype).save(folder / "backbone")
            self.tokenizer.save(folder / "backbone")
            for path in sorted((folder / "backbone").iterdir()):
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
        return packed.getvalue()


def windows_of(texts: Sequence[str], tokenizer: Tokenizer, limit: int) -> list[WindowIds]:
    """Split texts into windows of at most `limit` tokens, and give each text's window ids."""
    windows = Splitter([tokenizer], limit).windows([_break_long_runs(text) for text in texts])
    by_text = groupby(windows, key=lambda window: window.text)
    return [[window.ids[0] for window in text_windows] for _, text_windows in by_text]


def _break_long_runs(text: str) -> str:
    return _LONG_RUN.sub(lambda run: re.sub(".{48}", r"\g<0> ", run[0]), text)
