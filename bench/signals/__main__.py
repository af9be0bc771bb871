"""Measure how far two readings of a passage agree, and what the labels teach a small network."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import average_precision_score, cohen_kappa_score, roc_auc_score

import harken
from bench.common import table
from bench.signals.keywords import PATTERNS
from bench.signals.labels import OWN_RISK, SIGNALS, signals_of, single_coded, with_texts
from bench.signals.passages import all_passages, split_post
from bench.signals.trial import Trial, fit

Risk = Callable[[pd.Series], pd.Series]
"""Gives each text a number that is higher where its writer is more likely at risk."""


def main(data: Path, seed: int = 0) -> None:
    labelled = with_texts(all_passages(data))
    test = labelled.query("split == 'test'")
    first = single_coded(data)
    before = fit(first, seed=seed)
    after = fit(pd.concat([first, labelled.query("split == 'train'")]), seed=seed)

    header = ["Signal", "Passages", "Kappa", "Precision without these labels", "With them"]
    table(header, _signal_rows(labelled, before.chances(test.text), after.chances(test.text)))

    human = pd.read_parquet(data / "risk/human.parquet")
    sets = [
        human.query("set == 'cradle'"),
        human.query("set == 'life'"),
        test.assign(at_risk=test[OWN_RISK].any(axis=1)),
    ]
    rivals: dict[str, Risk] = {
        "Keywords": _has_keyword,
        "The starter model": lambda texts: harken.predict(texts).risk.fillna(0),
        "The trial, without these labels": partial(_own_risk, before),
        "The trial, with them": partial(_own_risk, after),
    }
    rows = ([name, *(_auc(risk, posts) for posts in sets)] for name, risk in rivals.items())
    table(["AUC", "CRADLE", "Life!", "Test passages"], rows)


def _signal_rows(
    labelled: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame
) -> Iterator[list[str]]:
    """Give each signal's count, its agreement, and each trial's average precision on it."""
    twice = labelled[labelled.again != ""]
    second = signals_of(twice.again)
    for signal in SIGNALS:
        truth = labelled.loc[before.index, signal]
        yield [
            f"`{signal}`",
            f"{labelled[signal].sum():,}",
            f"{cohen_kappa_score(twice[signal], second[signal]):.2f}",
            f"{average_precision_score(truth, before[signal]):.2f}",
            f"{average_precision_score(truth, after[signal]):.2f}",
        ]


def _has_keyword(texts: pd.Series) -> pd.Series:
    return texts.str.contains(f"{PATTERNS['suicide']}|{PATTERNS['self-harm']}", case=False)


def _own_risk(trial: Trial, texts: pd.Series) -> pd.Series:
    """Give each text the highest chance of the writer's own risk in any of its passages."""
    passages = texts.map(split_post).explode()
    return trial.chances(passages)[OWN_RISK].max(axis=1).groupby(level=0, sort=False).max()


def _auc(risk: Risk, posts: pd.DataFrame) -> str:
    """Give the AUC with its 95% interval, from 1,000 bootstrap samples."""
    truth = posts.at_risk.to_numpy()
    scores = risk(posts.text).to_numpy(float)
    samples = np.random.default_rng(0).integers(len(posts), size=(1000, len(posts)))
    low, high = np.quantile([roc_auc_score(truth[s], scores[s]) for s in samples], [0.025, 0.975])
    return f"{roc_auc_score(truth, scores):.3f} ({low:.3f} to {high:.3f})"


if __name__ == "__main__":
    typer.run(main)
