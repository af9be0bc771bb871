"""Find a pretrained model's files, on the Hub or in a folder, and name their exact version."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from harken.corpus.errors import UsageError
from harken.featurize.encoder.quiet import hidden_hub_bar

_TOKENIZER_AND_CONFIG = ["*.json", "*.txt", "*.codes", "*.model"]
# In order of preference. transformers reads the second kind without running its pickled code.
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


@dataclass(frozen=True)
class Pretrained:
    """A pretrained model's files. `revision` is a Hub commit, or a digest of a folder's files."""

    name: str
    revision: str
    folder: Path


def locate(name: str, revision: str | None = None) -> Pretrained:
    """Find the folder `name`, or else the Hub model of that name, and download it if need be."""
    if not Path(name).is_dir():
        return _download(name, revision)
    folder = Path(name).resolve()
    digest = _digest(folder)
    if revision not in (None, digest):
        raise UsageError(
            f"The model in {folder} has changed since it was recorded, so its scores would shift. "
            "Restore its files, or score into a new store."
        )
    return Pretrained(str(folder), digest, folder)


def _download(name: str, revision: str | None) -> Pretrained:
    from huggingface_hub import snapshot_download

    if Path(name).is_absolute():
        raise UsageError(f"The model folder {name} does not exist.")
    for weights in _WEIGHTS:
        patterns = [*_TOKENIZER_AND_CONFIG, weights]
        try:
            snapshot = snapshot_download(
                name, revision=revision, allow_patterns=patterns, tqdm_class=hidden_hub_bar()
            )
        except Exception as error:  # The Hub client's errors share no base class.
            raise UsageError(
                f"Cannot download the model {name} ({type(error).__name__}). Check its name, the "
                "connection and HF_TOKEN, or copy a Hugging Face cache that holds it to HF_HOME."
            ) from error
        folder = Path(snapshot)
        if any(folder.glob(weights)):
            return Pretrained(name, folder.name, folder)
    raise UsageError(f"The model {name} has no PyTorch or safetensors weights. Choose another.")


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    patterns = _TOKENIZER_AND_CONFIG + _WEIGHTS
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
