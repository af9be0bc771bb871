"""Each author's posts in order, with what the store's models say of them and how they changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from harken.corpus.io.database import Database
from harken.corpus.schema import KEY, KEY_SQL
from harken.corpus.store.predictions import ChosenModel, attach_predictions
from harken.corpus.store.store import Store
from harken.corpus.units import Unit, read_units
from harken.featurize import change
from harken.featurize.encodings import mean_scores
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

_OWN = [*KEY, "author", "community", "created_at", "scored_at", "windows", "scores"]


@dataclass(frozen=True)
class Histories:
    """For each level with a model, the posts have columns like `author_label` and `post_risk`."""

    authors: Examples

    def __getitem__(self, column: str) -> Matrix:
        return self.authors.posts[column].to_numpy()

    @cached_property
    def scores(self) -> Matrix:
        return mean_scores(self.authors.posts)

    @cached_property
    def change(self) -> Matrix:
        return change.change(self.authors, self.scores)

    @cached_property
    def mood_drop(self) -> Matrix:
        return change.mood_drop(self.authors, self.scores)

    @cached_property
    def risk_rise(self) -> Matrix:
        return change.risk_rise(self.authors, self["post_risk"])


def histories(
    db: Database, store: Store, models: Mapping[Unit, ChosenModel], among: str = "current"
) -> Iterator[Histories]:
    """Of the authors in the table `among`, out of core. `db` must have the store attached."""
    said = {
        f"of_{level}.{name}": f"{level}_{name}"
        for level in models
        for name in ("label", "risk", "probabilities")
    }
    for level, choice in models.items():
        attach_predictions(db, store, choice, f"of_{level}")
    db.execute(f"""
        CREATE OR REPLACE TABLE wanted AS
        SELECT {", ".join([*KEY, *(f"{value} AS {name}" for value, name in said.items())])}
        FROM (
            SELECT {KEY_SQL} FROM current
            SEMI JOIN (SELECT DISTINCT source, author FROM {among}) USING (source, author)
        ) {" ".join(f"LEFT JOIN of_{level} USING ({KEY_SQL})" for level in models)}
    """)
    for posts in read_units(db, "author", [*_OWN, *said.values()], with_replies=False):
        yield Histories(Examples.of(posts, "author"))
