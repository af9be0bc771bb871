"""The recipes for posts that have no transformer, through `train` and `evaluate`."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from bench.baseline import baseline
from bench.common import table
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.reader import Reader
from harken.jobs.evaluate import evaluate
from harken.jobs.runtime.connection import connected
from harken.jobs.train import train
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.models.metrics.text import with_interval

RECIPES = ["auto", "tfidf", "triage-nb", "ideation-svm", "depression-boost"]


@dataclass(frozen=True)
class Part:
    name: str
    posts: Path
    labels: Path | None = None

    def options(self, cache: Path) -> LabelOptions:
        labels = [str(self.labels)] if self.labels else None
        return LabelOptions(labels, store=str(cache / self.name))

    def frame(self) -> pd.DataFrame:
        if self.labels is None:
            return pd.read_parquet(self.posts).dropna(subset="label")
        posts = [b.posts.select(["id", "text"]) for b in Reader().read(expand([str(self.posts)]))]
        texts = pd.concat(each.to_pandas() for each in posts)
        return texts.merge(pd.read_csv(self.labels, dtype=str), on="id")


@dataclass(frozen=True)
class Set:
    """Without a test part, the figure is over the set's own folds."""

    training: Part
    test: Part | None = None
    fit: FitOptions | None = None

    def baseline(self) -> float:
        return baseline(self.training.frame(), self.test and self.test.frame())

    def measure(self, recipe: str, cache: Path) -> str:
        with tempfile.TemporaryDirectory() as out:
            own = self.training
            result = train(
                [str(own.posts)], out, recipe=recipe, labels=own.options(cache), fit=self.fit
            )
            if own := self.test:
                result = evaluate([str(own.posts)], out, labels=own.options(cache))
        return with_interval(result.metrics)


def sets(data: Path, folder: Path) -> dict[str, Set]:
    labels, threads = pd.read_csv(data / "threads/labels.csv", dtype=str), []
    for split, rows in (("train", labels.split != "test"), ("test", labels.split == "test")):
        labels[rows].to_csv(folder / f"{split}.csv", index=False)
        threads.append(Part("threads", data / "threads/tweets.jsonl.zst", folder / f"{split}.csv"))

    def parts(name: str) -> list[Part]:
        return [Part(f"{name}-{s}", data / f"{name}/{s}.parquet") for s in ("train", "test")]

    return {
        "LT-EDI": Set(*parts("ltedi")),
        "C-SSRS": Set(Part("cssrs", data / "cssrs/posts.parquet"), fit=FitOptions(folds="fold")),
        "Threads": Set(*threads, FitOptions(levels="comment,support,query,deny")),
        "Timelines": Set(*parts("timelines")),
    }


def rows(found: dict[str, Set], recipes: list[str], cache: Path) -> Iterator[list[str]]:
    yield ["Baseline", *(f"{each.baseline():.3f}" for each in found.values())]
    for recipe in recipes:
        yield [f"`{recipe}`", *(each.measure(recipe, cache) for each in found.values())]


def main(
    data: Path,
    cache: Annotated[Path, typer.Argument(help="A folder that keeps the features.")],
    recipe: list[str] = RECIPES,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = sets(data.resolve(), Path(folder))
        with connected():
            table(["Recipe", *found], rows(found, recipe, cache.resolve()))


if __name__ == "__main__":
    typer.run(main)
