"""An encoder with its tokenizer. Packed, it reaches workers and saved models without the Hub."""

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
from harken.featurize.encoder.windows import split
from harken.featurize.text.cleaning import Cleaning

# The time of BERTweet's normaliser grows with the square of a run without spaces.
_LONG_RUN = re.compile(r"(?<!\S)(?!https?://)\S{200,}")
WindowIds = list[list[int]]
"""The ids of each window of one text."""


@dataclass(frozen=True)
class Backbone:
    tokenizer: Tokenizer
    embedder: Embedder

    @classmethod
    def load(cls, checkpoint: Pretrained) -> Self:
        own = cls(Tokenizer(checkpoint, Cleaning(), normalised=True), Embedder(checkpoint))
        try:
            own.encoder()(own.tokenizer(["A first text.", "Another."]))
        except Exception as error:
            raise UsageError(f"{checkpoint.name} does not run as an encoder: {error}") from error
        return own

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        with scratch() as folder:
            zipfile.ZipFile(io.BytesIO(packed)).extractall(folder / "backbone")
            return cls.load(Pretrained("in the saved model", "", folder / "backbone"))

    def encoder(self) -> Encoder:
        return Encoder(self.tokenizer, self.embedder.for_inference())

    def packed(self, dtype: torch.dtype) -> bytes:
        """A Hugging Face folder as a zip file. The same weights give the same bytes."""
        packed = io.BytesIO()
        with scratch() as folder, zipfile.ZipFile(packed, "w") as archive:
            self.embedder.cpu().to(dtype).save(folder / "backbone")
            self.tokenizer.save(folder / "backbone")
            for path in sorted((folder / "backbone").iterdir()):
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
        return packed.getvalue()


def windows_of(texts: Sequence[str], tokenizer: Tokenizer, limit: int) -> list[WindowIds]:
    spaced = [_LONG_RUN.sub(lambda run: re.sub(".{48}", r"\g<0> ", run[0]), each) for each in texts]
    found = split(spaced, lambda own: [[e] for e in tokenizer(own)], min(limit, tokenizer.limit))
    return [[each.ids[0] for each in own] for _, own in groupby(found, lambda each: each.text)]
