"""The recipes for authors and for timelines, through `train` and `evaluate`."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from bench.baseline import baseline
from bench.common import table
from harken.jobs.evaluate import evaluate
from harken.jobs.runtime.connection import connected
from harken.jobs.train import train
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.models.metrics.text import with_interval
from harken.models.metrics.timelines import METRICS

AUTHORS = ["author-auto", "tfidf", "author-counts", "author-syntax", "author-chars"]
AUTHORS += ["author-vote", "author-bandwidth", "author-bigru"]
MOMENTS = ["moments-auto", "moments-lr", "moments-xgb", "moments-stack"]


def agreement(data: Path) -> str:
    """With the figures that the shared task's own code gave."""
    cases = list(map(json.loads, (data / "timelines/metric_cases.jsonl").read_text().splitlines()))
    same = [
        np.allclose(
            *np.array([metric(gold == label, said == label), case[label][name]], float),
            equal_nan=True,
        )
        for case in cases
        for gold, said in [(np.array(case[key].split()) for key in ("gold", "predicted"))]
        for label in ("IS", "IE", "O")
        for name, metric in METRICS.items()
    ]
    return (
        f"The timeline metrics agree in {sum(same)} of {len(same)} figures of {len(cases)} cases."
    )


def authors(data: Path, cache: Path, recipes: list[str]) -> Iterator[list[str]]:
    labels = LabelOptions([str(data / "cssrs/author_labels.csv")], store=str(cache / "authors"))
    texts = (
        pd.read_parquet(data / "cssrs/author_posts.parquet").groupby("author").text.agg(" ".join)
    )
    rows = pd.read_csv(data / "cssrs/author_labels.csv").join(texts, on="author")
    yield ["Baseline", f"{baseline(rows):.3f}", "", "", "", ""]
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as out:
            posts, start = [str(data / "cssrs/author_posts.parquet")], time.perf_counter()
            own = train(
                posts, out, recipe=recipe, labels=labels, fit=FitOptions(folds="fold")
            ).metrics
        others = own.weighted_f1, own.accuracy, own.flagged.auc
        seconds = f"{time.perf_counter() - start:,.0f} s"
        yield [f"`{recipe}`", with_interval(own), *(f"{each:.3f}" for each in others), seconds]


def moments(data: Path, cache: Path, recipes: list[str]) -> Iterator[list[str]]:
    (learned, kept), (tested, kept_too) = (
        ([str(data / f"timelines/{s}.parquet")], LabelOptions(store=str(cache / f"timelines-{s}")))
        for s in ("train", "test")
    )
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            train(learned, out, recipe=recipe, labels=kept)
            seconds = f"{time.perf_counter() - start:,.0f} s"
            own = evaluate(tested, out, labels=kept_too).metrics
        others = (f"{own.timelines[name].f1:.3f}" for name in ("window_3", "coverage"))
        yield [f"`{recipe}`", with_interval(own), *others, seconds]


def main(
    data: Path,
    cache: Annotated[Path, typer.Argument(help="A folder that keeps the features.")],
    recipe: list[str] = [*AUTHORS, *MOMENTS],  # noqa: B006
) -> None:
    print(agreement(data))
    data, cache = data.resolve(), cache.resolve()
    with connected():
        header = [
            "Recipe",
            "Macro-F1",
            "Weighted F1",
            "Micro-F1",
            "AUC above supportive",
            "Training",
        ]
        table(header, authors(data, cache, [each for each in recipe if each not in MOMENTS]))
        header = ["Recipe", "Macro-F1 by post", "Within 3 posts", "By coverage", "Training"]
        table(header, moments(data, cache, [each for each in recipe if each in MOMENTS]))


if __name__ == "__main__":
    typer.run(main)
