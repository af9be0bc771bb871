"""How long `train` takes beside featurizing the same posts."""

import tempfile
from pathlib import Path

import typer

from bench.common import run_harken, table


def main(data: Path) -> None:
    posts = data / "ltedi/train.parquet"
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        scoring = run_harken("score", posts, "--store", store, "--model", "none")
        training = run_harken("train", store, "--out", Path(folder, "model"))
    row = [f"{scoring:.0f} s", f"{training:.0f} s", f"{training / scoring:.2f}"]
    table(["Featurizing", "Training `auto` on those features", "Ratio"], [row])


if __name__ == "__main__":
    typer.run(main)
