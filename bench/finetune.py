"""The recipes with transformers, on a backbone that two cores can train.

A recipe reuses the fits of those before it, so its time leaves theirs out.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
from unittest import mock

import typer

from bench.common import table
from harken.featurize.part import Matrix
from harken.jobs.evaluate import evaluate
from harken.jobs.runtime.connection import connected
from harken.jobs.train import train
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.models.estimators.transformer import Transformer
from harken.models.metrics.text import with_interval

RECIPES = ["finetune", "contrastive", "depression-ensemble", "finetune-auto"]
# Those of `finetune-auto`. The paper's rates are for encoders four times the size.
SMALL = ["transformer.rate=6e-5", "transformer.epochs=2"]


def rows(
    data: Path, cache: Path, recipes: list[str], backbone: str, changes: list[str], workers: int
) -> Iterator[list[str]]:
    (learned, kept), (tested, kept_too) = (
        ([str(data / f"ltedi/{s}.parquet")], LabelOptions(store=str(cache / f"ltedi-{s}")))
        for s in ("train", "test")
    )
    fit = FitOptions(backbone=backbone, checkpoints=str(cache / "fits"), changes=changes)
    for recipe in recipes:
        out, start = str(cache / "models" / recipe), time.perf_counter()
        holdout = train(learned, out, recipe=recipe, labels=kept, fit=fit, workers=workers).metrics
        minutes = f"{(time.perf_counter() - start) / 60:.1f} min"
        test = evaluate(tested, out, labels=kept_too).metrics
        yield [f"`{recipe}`", with_interval(holdout), with_interval(test), minutes]


@contextmanager
def predicting_once() -> Iterator[None]:
    """In this process, so that an ensemble finds what its members said of the same posts."""
    predict, known = Transformer.predict_log_proba, {}

    def recall(self: Transformer, x: Matrix) -> Matrix:
        weights = [hash(value) for value in self.state().values() if isinstance(value, bytes)]
        key = (*weights, *x)
        if key not in known:
            known[key] = predict(self, x)
        return known[key]

    with (
        mock.patch.object(Transformer, "predict_log_proba", recall),
        mock.patch("harken.models.executor.SLOW_POSTS_WORTH_RAY", math.inf),
    ):
        yield


def main(
    data: Path,
    cache: Annotated[Path, typer.Argument(help="A folder that keeps features, fits and models.")],
    recipe: list[str] = RECIPES,
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2",
    change: list[str] = SMALL,
    workers: int = 2,
) -> None:
    found = rows(data.resolve(), cache.resolve(), recipe, backbone, change, workers)
    with connected(), predicting_once():
        table(["Recipe", "Holdout", "Test", "Training"], found)


if __name__ == "__main__":
    typer.run(main)
