"""`harken.predict`, `harken.embed`, `harken.load` and the `Model` that they share."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from harken.api.calls import api_call

if TYPE_CHECKING:
    from contextlib import ExitStack

    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from harken.api.types import Columns, DateOrder, Location, Texts
    from harken.models.metrics.classification import Metrics
    from harken.models.saving.saved import SavedModel

_STARTER = "starter"


class Model:
    """A trained model, as `harken.train` and `harken.load` return it."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    @property
    def levels(self) -> list[str]:
        """The labels that the model gives, from the least urgent to the most."""
        return list(self._saved.model.levels)

    @property
    def unit(self) -> str:
        """What the model labels: a "post", an "author", or a post in its "timeline"."""
        return self._saved.model.recipe.level

    @property
    def recipe(self) -> str:
        """The name of the recipe that the model was trained from."""
        return self._saved.model.recipe.name

    @property
    def metrics(self) -> Metrics:
        """How the model did on held-out labels: `macro_f1`, `per_class`, `confusion` and more."""
        return self._saved.record.figures

    @property
    def notes(self) -> list[str]:
        """What training found that a reader of the metrics should know."""
        with api_call() as call:
            return [call.reworded(note) for note in self._saved.record.notes]

    def predict(
        self, texts: Texts, *, columns: Columns | None = None, date_order: DateOrder | None = None
    ) -> pd.DataFrame:
        """Label texts with this model, as `harken.predict` does."""
        with api_call() as call:
            from harken.api import inference

            return inference.predict(texts, self._saved, columns, date_order, call)

    def save(self, path: Location) -> None:
        """Save the model in a folder that only its owner can read, or at a URL.

        It replaces a model that is there, and refuses a folder that holds other files.
        """
        with api_call(path, writes=True):
            from harken.api.arguments import as_path
            from harken.models.saving.folder import check_room

            location = as_path("path", path)
            check_room(location)
            self._saved.write(location)

    def __repr__(self) -> str:
        metrics = self.metrics
        examples = "authors" if self.unit == "author" else "posts"
        return (
            f"<harken.Model {self.recipe}: {' < '.join(self.levels)}, "
            f"macro-F1 {metrics.macro_f1:.3f} on {metrics.examples:,} held-out {examples}>"
        )


def load(path: Location) -> Model:
    """Load a saved model from a folder or a URL, or the one that ships with `load("starter")`.

    Loading runs no code from the model's files.
    """
    with api_call(path):
        return Model(saved_model(path))


def predict(
    texts: Texts,
    model: Model | Location = _STARTER,
    *,
    columns: Columns | None = None,
    date_order: DateOrder | None = None,
) -> pd.DataFrame:
    """Give each text its label, risk, probability of each level and 35 affect scores.

    `texts` is a string, a list, a Series or a DataFrame, and the result has its order and index.
    A text that is missing, empty or "[deleted]" gives a row of missing values. A DataFrame is read
    as the same table in a file would be, and `columns={"text": "Body"}` names an unusual column.

    `model` is a `Model`, or the folder of a saved one. A model that reads replies, authors or
    timelines needs a DataFrame with those columns, and gives each row the label of its unit.
    """
    with api_call(model) as call:
        from harken.api import inference

        return inference.predict(texts, saved_model(model), columns, date_order, call)


def embed(
    texts: Texts, *, columns: Columns | None = None, affect: Location | None = None
) -> NDArray[np.float32]:
    """Compute an embedding of length 1 for each text, as an array with a row for each.

    It is the vector that a recipe's `embedding` block reads. A missing text gives a row of NaN.
    `texts` and `columns` are as for `predict`. `affect` is "default", "paper" or a TOML file.
    """
    with api_call(affect) as call:
        from harken.api import inference

        return inference.embed(texts, columns, affect, call)


def saved_model(model: Model | Location) -> SavedModel:
    """Find the saved model that an argument stands for."""
    from harken.jobs.scoring.store_models import load_model

    if isinstance(model, Model):
        return model._saved
    if model == _STARTER:
        return _starter()
    return load_model(_location(model))


def model_folder(model: Model | Location, folders: ExitStack) -> str:
    """Name a model for a job. A `Model` is saved in a folder that lasts as long as `folders`."""
    from harken.corpus.io.scratch import scratch

    if not isinstance(model, Model):
        return _location(model)
    location = str(folders.enter_context(scratch()) / "model")
    model._saved.write(location)
    return location


def _location(model: Location) -> str:
    """Keep a `Path` a folder, although a job takes "starter" and "none" for something else."""
    from harken.api.arguments import as_path

    location = as_path("model", model)
    is_word = location in (_STARTER, "none")
    return f"./{location}" if is_word and not isinstance(model, str) else location


@cache
def _starter() -> SavedModel:
    from harken.jobs.scoring.store_models import load_model

    return load_model(_STARTER)
