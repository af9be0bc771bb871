"""Read each author's posts in order, with their predictions and how the author has changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from harken.corpus.io.database import Database
from harken.corpus.io.sql import new_table
from harken.corpus.schema import KEY, KEY_SQL
from harken.corpus.store.predictions import ChosenModel, attach_predictions
from harken.corpus.store.store import Store, StoredPosts
from harken.corpus.units import Unit, read_units
from harken.featurize import change
from harken.featurize.encodings import mean_scores
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

_COLUMNS = [*KEY, "author", "community", "created_at", "scored_at", "windows", "scores"]


@dataclass(frozen=True)
class Histories:
    """A batch of authors, each with all of their posts.

    For each unit that has a model, the posts have columns such as `author_label` and `post_risk`.
    """

    authors: Examples

    def __getitem__(self, column: str) -> Matrix:
        return self.authors.posts[column].to_numpy()

    @cached_property
    def scores(self) -> Matrix:
        """Each post's affect scores, averaged over its windows."""
        return mean_scores(self.authors.posts)

    @cached_property
    def change(self) -> Matrix:
        """How far each post departs from its author's earlier ones."""
        return change.change(self.authors, self.scores)

    @cached_property
    def mood_drop(self) -> Matrix:
        """How far each author's mood has dropped of late."""
        return change.mood_drop(self.authors, self.scores)

    @cached_property
    def risk_rise(self) -> Matrix:
        """How far the risk of each author's posts has risen of late."""
        return change.risk_rise(self.authors, self["post_risk"])


def histories(
    db: Database,
    store: Store,
    posts: StoredPosts,
    models: Mapping[Unit, ChosenModel],
    *,
    among: str | None = None,
) -> Iterator[Histories]:
    """Yield the histories of all authors, or of those in the table `among`, out of core."""
    selected = list(KEY)
    columns = list(_COLUMNS)
    joins = []
    for unit, choice in models.items():
        predicted = attach_predictions(db, store, posts, choice)
        joins.append(f"LEFT JOIN {predicted} USING ({KEY_SQL})")
        for name in ("label", "risk", "probabilities"):
            selected.append(f"{predicted}.{name} AS {unit}_{name}")
            columns.append(f"{unit}_{name}")
    authors = f"SELECT DISTINCT source, author FROM {among or posts.current}"
    query = f"""
        SELECT {", ".join(selected)}
        FROM (SELECT {KEY_SQL} FROM {posts.current} SEMI JOIN ({authors}) USING (source, author))
            {" ".join(joins)}
    """
    wanted = new_table(db, "wanted", query)
    for batch in read_units(db, "author", columns, posts=posts.current, wanted=wanted):
        yield Histories(Examples.of(batch, "author"))
