"""Run a BERT- or RoBERTa-family network over texts, in batches sorted by length."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer

from corpus.errors import UsageError
from featurize.checkpoints import Checkpoint
from featurize.cleaning import Cleaning

# Padded tokens in a batch. A CPU is fastest while a batch's states fit in its cache.
TOKEN_BUDGET = {"cpu": 1024, "cuda": 65536}


class Tokenizer:
    """Cleans texts and turns them into ids. Nothing is ever truncated."""

    def __init__(
        self, checkpoint: Checkpoint, cleaning: Cleaning, normalised: bool = False
    ) -> None:
        """`normalised` turns on BERTweet's own normaliser. Other tokenizers have none."""
        try:
            config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
            positions: int = config.max_position_embeddings
            # A post that spells out "[SEP]" or "</s>" is text, not an instruction to the model.
            self._tokenizer = AutoTokenizer.from_pretrained(
                checkpoint.folder,
                split_special_tokens=True,
                normalization=normalised,
                trust_remote_code=False,
            )
        except Exception as error:  # Each kind of damage raises a class of its own.
            raise UsageError(f"Cannot load the model {checkpoint.name}: {error}") from error
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise UsageError(f"The model {checkpoint.name} has no tokenizer files. Add them.")
        self._cleaning = cleaning
        self.padding: int = self._tokenizer.pad_token_id
        self.masking: int = self._tokenizer.mask_token_id
        self.size = len(self._tokenizer)
        # Many tokenizers state no limit. RoBERTa's family spends two positions on its padding.
        self.limit = positions - (0 if config.model_type == "bert" else 2)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, with the opening and closing tokens."""
        ids: list[list[int]] = self._tokenizer(
            [self._cleaning(text) for text in texts],
            truncation=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )["input_ids"]
        return ids

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
        # BERTweet's tokenizer drops the last field of each merge as a count, but saves none.
        if (codes := folder / "bpe.codes").exists():
            merges = codes.read_text("utf-8").splitlines()
            codes.write_text("".join(f"{' '.join(m.split()[:2])} 1\n" for m in merges), "utf-8")


class Encoder:
    """A network with its tokenizer. It starts on the CPU in fp32, so that it can be shipped."""

    def __init__(self, tokenizer: Tokenizer, network: nn.Module) -> None:
        self.tokenizer = tokenizer
        self.network = network.eval().requires_grad_(False)
        self.device = torch.device("cpu")
        self.dtype = torch.float32
        self.halvings = 0

    def to(self, device: str, dtype: torch.dtype | None = None) -> Self:
        """Move to `device` and multiply in `dtype`, by default the fastest that it has."""
        self.device = torch.device(device)
        self.dtype = dtype or fastest_dtype(self.device)
        if getattr(self.network, "needs_fp32", False):
            self.dtype = torch.float32
        self.network.to(self.device)
        # Only the matrix products are narrowed. Sums and norms in fp32 keep the scores close.
        for name, module in self.network.named_modules():
            if isinstance(module, nn.Linear) and not name.endswith("heads"):
                module.to(self.dtype)
        return self

    def __call__(self, ids: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """The network's row for each of one or more texts, in the order given.

        Each time that a GPU runs out of memory, its batches are halved from then on.
        """
        while True:
            budget = TOKEN_BUDGET[self.device.type] >> self.halvings
            try:
                return self._run(ids, budget)
            except torch.OutOfMemoryError:
                if budget <= max(map(len, ids)):
                    raise
                self.halvings += 1

    def _run(self, ids: Sequence[Sequence[int]], budget: int) -> NDArray[np.float32]:
        batches = list(by_length([len(each) for each in ids], budget))
        narrow = torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)
        outputs = []
        with torch.inference_mode(), narrow:
            for rows in batches:
                padded, mask = pad([ids[row] for row in rows], self.tokenizer.padding)
                outputs.append(self.network(padded.to(self.device), mask.to(self.device)))
        return torch.cat(outputs).float().cpu().numpy()[np.argsort(np.concatenate(batches))]


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware multiplies in it. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.float16  # As fast as bf16 on every GPU, and eight times finer.
    has = torch.cpu.get_capabilities()
    return torch.bfloat16 if has.get("amx_bf16") or has.get("avx512_bf16") else torch.float32


def by_length(
    lengths: Sequence[int], budget: int, least_filled: float = 0
) -> Iterator[NDArray[np.intp]]:
    """Row numbers in batches, longest first, each within `budget` tokens once padded.

    No row is shorter than that share of its batch's longest.
    """
    order = np.argsort(-np.asarray(lengths), kind="stable")
    start, rising = 0, -np.asarray(lengths)[order]
    while start < len(order):
        alike = int(rising.searchsorted(rising[start] * least_filled, "right")) - start
        size = max(1, min(alike, budget // lengths[order[start]]))
        yield order[start : start + size]
        start += size


def pad(ids: Sequence[Sequence[int]], padding: int) -> tuple[Tensor, Tensor]:
    """The ids as one matrix, and the mask of its real tokens."""
    lengths = np.array([len(each) for each in ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, padding, dtype=np.int64)
    padded[mask] = np.concatenate(ids)
    return torch.from_numpy(padded), torch.from_numpy(mask)
