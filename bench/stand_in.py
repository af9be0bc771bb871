"""An affect model of one layer, for benchmarks in which the encoder's own cost does not matter."""

import shutil
from pathlib import Path

from transformers import BertModel

from harken.featurize.encoder.hub import locate
from harken.models.affect.learner import Learner


def stand_in(folder: Path, **config: int) -> Path:
    """MiniLM's first layer, with random weights wherever `config` changes their shape."""
    whole = locate("sentence-transformers/all-MiniLM-L6-v2").folder
    BertModel.from_pretrained(
        whole, num_hidden_layers=1, intermediate_size=16, ignore_mismatched_sizes=True, **config
    ).save_pretrained(folder / "cut")
    shutil.copy(whole / "vocab.txt", folder / "cut")
    (folder / "adapter").write_bytes(Learner(locate(str(folder / "cut")), 1, 1).adapter())
    (folder / "affect.toml").write_text('[embedding]\nmodel = "cut"\nadapter = "adapter"\n')
    return folder / "affect.toml"
