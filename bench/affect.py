"""An affect model's figures on the three test sets, with GoEmotions thresholds from dev."""

from pathlib import Path

import numpy as np
import typer

from bench.common import table
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.models.affect.data import read_split, rows_of
from harken.models.affect.metrics import TITLES, best_thresholds, figures

TARGETS = {"emotion": 0.52, "sentiment": 0.70, "tweet": 0.78}


def main(data: Path, affect: str = "default") -> None:
    model = AffectChoice.of(affect, None).model.to("cpu")

    def scores_of(texts: list[str]) -> np.ndarray:
        features = model(texts)
        return features.mean(features.scores)

    dev, test = read_split(data / "affect", "dev"), read_split(data / "affect", "test")
    rows = np.flatnonzero(rows_of("emotion", dev.targets))
    thresholds = best_thresholds(scores_of([dev.texts[row] for row in rows]), dev.targets[rows])
    scores = scores_of(test.texts)
    whole = figures(scores, test.targets, thresholds)
    draws = np.random.default_rng(0).integers(len(scores), size=(200, len(scores)))
    resampled = [figures(scores[draw], test.targets[draw], thresholds) for draw in draws]

    def interval(group: str) -> str:
        low, high = np.percentile([each[group] for each in resampled], [2.5, 97.5])
        return f"{low:.3f} to {high:.3f}"

    table(
        ["Figure", "Measured", "95% interval", "Target"],
        ([title, f"{whole[g]:.3f}", interval(g), TARGETS[g]] for g, title in TITLES.items()),
    )


if __name__ == "__main__":
    typer.run(main)
