"""The whole `score` job's peak memory as its input grows.

The backbone is shrunk to almost nothing, so that large inputs take minutes. A model's own memory
does not depend on the input.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from transformers import BertConfig, BertModel, logging

from bench.common import HARKEN, peak_memory, table
from featurize.checkpoints import locate
from models.affect import Learner


def tiny_affect(folder: Path) -> Path:
    logging.disable_progress_bar()
    config = BertConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16
    )
    BertModel(config).save_pretrained(folder / "tiny")
    shutil.copy(
        locate("sentence-transformers/all-MiniLM-L6-v2").folder / "vocab.txt", folder / "tiny"
    )
    (folder / "adapter").write_bytes(Learner(locate(str(folder / "tiny")), 1, 1).adapter())
    (folder / "affect.toml").write_text('[embedding]\nmodel = "tiny"\nadapter = "adapter"\n')
    return folder / "affect.toml"


def measure(data: Path, folder: Path, sizes: list[int]) -> Iterator[list[str]]:
    tweets, affect = pd.read_parquet(data / "affect/tweet_sentiment.parquet"), tiny_affect(folder)
    for size in sizes:
        posts = tweets[["text"]].sample(size, replace=True, random_state=0).assign(id=range(size))
        posts.to_csv(folder / "posts.csv", index=False)
        command = [HARKEN, "score", folder / "posts.csv"]
        command += ["--store", folder / f"store-{size}", "--affect", affect]
        (seconds, peak), (rerun, rerun_peak) = peak_memory(command), peak_memory(command)
        yield [f"{each:,.0f}" for each in (size, seconds, peak, rerun, rerun_peak)]


def main(data: Path, size: Annotated[list[int] | None, typer.Option()] = None) -> None:
    header = ["Tweets", "Seconds", "Peak MB", "Seconds to run again", "Its peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        table(header, measure(data, Path(folder), size or [50_000, 500_000]))


if __name__ == "__main__":
    typer.run(main)
