"""Turn texts into a pretrained model's ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harken.corpus.errors import UsageError
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.quiet import quiet_transformers
from harken.featurize.text.cleaning import Cleaning


class Tokenizer:
    """Cleans texts and turns them into ids. Nothing is ever truncated."""

    def __init__(
        self, checkpoint: Pretrained, cleaning: Cleaning, normalised: bool = False
    ) -> None:
        """`normalised` turns on BERTweet's own normaliser. Other tokenizers have none."""
        from transformers import AutoConfig, AutoTokenizer

        try:
            with quiet_transformers():
                config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
                positions: int = config.max_position_embeddings
                # A post that spells out "[SEP]" or "</s>" is text, not an instruction to the model.
                self._pretrained = own = AutoTokenizer.from_pretrained(
                    checkpoint.folder,
                    split_special_tokens=True,
                    normalization=normalised,
                    trust_remote_code=False,
                )
        except Exception as error:  # Each kind of damage raises a class of its own.
            raise UsageError(f"Cannot load the model {checkpoint.name}: {error}") from error
        if len(own) <= len(own.all_special_ids):
            raise UsageError(f"The model {checkpoint.name} has no tokenizer files. Add them.")
        self._cleaning = cleaning
        self._native = own.backend_tokenizer if own.is_fast else None
        if self._native:
            self._native.no_truncation()
            self._native.no_padding()
        self.padding: int = own.pad_token_id
        self.masking: int = own.mask_token_id
        self.size = len(own)
        # Many tokenizers state no limit. RoBERTa's family spends two positions on its padding.
        self.limit = positions - (0 if config.model_type == "bert" else 2)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, with the opening and closing tokens."""
        cleaned = list(map(self._cleaning, texts))
        if self._native is None:
            return [self._pretrained.encode(text, verbose=False) for text in cleaned]
        self._native.encode_special_tokens = True  # A pickle forgets this.
        return [each.ids for each in self._native.encode_batch_fast(cleaned)]

    def __getstate__(self) -> dict[str, Any]:
        """A worker's copy cannot be saved, and is spared the seconds of importing transformers."""
        return vars(self) | ({"_pretrained": None} if self._native else {})

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self._pretrained.save_pretrained(folder)
        # BERTweet's tokenizer drops the last field of each merge as a count, but saves none.
        if (codes := folder / "bpe.codes").exists():
            merges = codes.read_text("utf-8").splitlines()
            codes.write_text("".join(f"{' '.join(m.split()[:2])} 1\n" for m in merges), "utf-8")
