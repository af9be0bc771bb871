"""The whole `score` job's peak memory as its input grows.

The backbone is shrunk to almost nothing, so that large inputs take minutes. A model's own memory
does not depend on the input.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from bench.common import HARKEN, peak_memory, table
from bench.stand_in import stand_in


def measure(data: Path, folder: Path, sizes: list[int]) -> Iterator[list[str]]:
    tweets = pd.read_parquet(data / "affect/tweet_sentiment.parquet")
    affect = stand_in(folder, hidden_size=16, num_attention_heads=1)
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
