"""Whether the change score finds shifts that were planted in timelines of real posts.

A timeline has 24 posts. In every other one, the posts from a place between the 9th and the 20th
are of a gloomier kind. The settings were chosen on Reddit's other communities and posts.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import typer
from sklearn.metrics import roc_auc_score

from bench.common import table
from bench.starter.data import reddit
from harken.corpus.schema import full_text
from harken.featurize.change import FEWEST_EARLIER, RISEN, change, mood_drop
from harken.featurize.examples import Examples
from harken.jobs.scoring.affect_choice import AffectChoice

_TIMELINES, _POSTS, _OF_A_KIND = 1000, 24, 40


def kinds(data: Path) -> Iterator[tuple[str, list[pd.DataFrame], pd.DataFrame]]:
    """A name, the posts that each steady timeline may be drawn from, and the gloomier posts."""
    posts = reddit(data).query("split == 'test'").sample(frac=1, random_state=0)
    calm = posts[posts.label == "green"].groupby("community").head(_OF_A_KIND)
    yield (
        "Reddit: an everyday community, then those on depression, anxiety and suicide",
        [own for _, own in calm.groupby("community") if len(own) >= _POSTS][:10],
        posts[posts.label != "green"][:150],
    )
    tweets = pd.read_parquet(data / "affect/tweet_sentiment.parquet").query("split == 'test'")
    tweets = tweets.sample(1200, random_state=0).assign(title=None)
    negative = tweets.label == "negative"
    yield (
        "Tweets: labelled positive or neutral, then negative",
        [tweets[~negative]],
        tweets[negative],
    )


def rows(data: Path) -> Iterator[list[str]]:
    model, rng = AffectChoice.of(None, None).model, np.random.default_rng(0)

    def scores(posts: pd.DataFrame) -> np.ndarray:
        features = model(list(map(full_text, posts.title, posts.text)))
        return features.mean(features.scores)

    units = np.arange(_TIMELINES).astype(str).repeat(_POSTS)
    authors = Examples.of(pa.table({"unit": units}), "author")
    for name, steady, gloomy in kinds(data):
        usual, low = list(map(scores, steady)), scores(gloomy)
        drawn = (usual[n] for n in rng.integers(len(usual), size=_TIMELINES))
        timelines = np.array([rng.choice(own, _POSTS, replace=False) for own in drawn])
        planted = np.zeros((_TIMELINES, _POSTS), bool)
        for row in range(0, _TIMELINES, 2):
            planted[row, (place := rng.integers(8, 20))] = True
            timelines[row, place:] = rng.choice(low, _POSTS - place, replace=False)
        posts, shifted = np.concatenate(timelines), planted.any(axis=1)
        found = change(authors, posts).reshape(planted.shape)[:, FEWEST_EARLIER:]
        planted, listed = planted[:, FEWEST_EARLIER:], mood_drop(authors, posts) >= RISEN
        near = abs(found.argmax(axis=1) - planted.argmax(axis=1))[shifted] <= 2
        yield [
            name,
            f"{roc_auc_score(planted.ravel(), found.ravel()):.3f}",
            f"{roc_auc_score(shifted, found.max(axis=1)):.3f}",
            *(f"{each.mean():.0%}" for each in (near, listed[shifted])),
            f"{listed[~shifted].mean():.1%}",
        ]


def main(data: Path) -> None:
    header = ["Posts", "AUC by post", "AUC by timeline", "Peak within two posts"]
    table([*header, "Shifted authors listed", "Steady authors listed"], rows(data))


if __name__ == "__main__":
    typer.run(main)
