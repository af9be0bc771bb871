"""Turn texts into a pretrained model's ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harken.corpus.errors import UsageError
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.quiet import quiet_transformers
from harken.featurize.text.cleaning import Cleaning


class Tokenizer:
    """A pretrained model's tokenizer, which cleans texts first and never truncates them."""

    def __init__(
        self, pretrained: Pretrained, cleaning: Cleaning, normalised: bool = False
    ) -> None:
        """Load the tokenizer. `normalised` turns on the normaliser that only BERTweet has."""
        from transformers import AutoConfig, AutoTokenizer

        try:
            with quiet_transformers():
                config = AutoConfig.from_pretrained(pretrained.folder, trust_remote_code=False)
                positions: int = config.max_position_embeddings
                # A post that spells out "[SEP]" or "</s>" is text, not an instruction to the model.
                tokenizer = AutoTokenizer.from_pretrained(
                    pretrained.folder,
                    split_special_tokens=True,
                    normalization=normalised,
                    trust_remote_code=False,
                )
        except Exception as error:  # Each kind of damage raises a class of its own.
            raise UsageError(f"Cannot load the model {pretrained.name}: {error}") from error
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise UsageError(f"The model {pretrained.name} has no tokenizer files. Add them.")
        self._pretrained = tokenizer
        self._cleaning = cleaning
        self._native = tokenizer.backend_tokenizer if tokenizer.is_fast else None
        if self._native:
            self._native.no_truncation()
            self._native.no_padding()
        self.padding: int = tokenizer.pad_token_id
        self.masking: int = tokenizer.mask_token_id
        self.size = len(tokenizer)
        # Many tokenizers state no limit. RoBERTa's family spends two positions on its padding.
        self.limit = positions - (0 if config.model_type == "bert" else 2)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Give each text's ids, with the opening and closing tokens."""
        cleaned = list(map(self._cleaning, texts))
        if self._native is None:
            return [self._pretrained.encode(text, verbose=False) for text in cleaned]
        self._native.encode_special_tokens = True  # A pickle forgets this.
        return [encoding.ids for encoding in self._native.encode_batch_fast(cleaned)]

    def __getstate__(self) -> dict[str, Any]:
        """Leave transformers' object out of a pickle, where the native tokenizer is enough.

        A worker's copy then cannot be saved, but is spared the seconds of importing transformers.
        """
        return vars(self) | ({"_pretrained": None} if self._native else {})

    def save(self, folder: Path) -> None:
        """Write the tokenizer's files into a Hugging Face folder."""
        with quiet_transformers():
            self._pretrained.save_pretrained(folder)
        # BERTweet's tokenizer drops the last field of each merge as a count, but saves none.
        codes = folder / "bpe.codes"
        if codes.exists():
            merges = [line.split()[:2] for line in codes.read_text("utf-8").splitlines()]
            codes.write_text("".join(f"{' '.join(merge)} 1\n" for merge in merges), "utf-8")
