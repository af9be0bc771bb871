"""Run the encoder and a model over a DataFrame's rows in this process, a batch at a time."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from harken.api.arguments import as_frame, as_path, as_read_options
from harken.api.calls import Call
from harken.api.rows import positions, post_batches
from harken.corpus.schema import FEATURES, texts_of
from harken.featurize.blocks.encoded import Embedding
from harken.featurize.blocks.extracts import Extracts
from harken.featurize.encodings import mean_scores
from harken.featurize.examples import Examples
from harken.featurize.scores import NAMES
from harken.jobs.output.terminal import progress
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.models.model import with_moments
from harken.models.saving.saved import SavedModel

# The tokenizer's memory grows with the text that it is given at once.
_CHARACTERS_AT_ONCE = 1 << 18


def predict(
    texts: Any, saved: SavedModel, columns: Any, date_order: Any, call: Call
) -> pd.DataFrame:
    """Compute the columns of `harken export` for each row of the texts."""
    frame = as_frame(texts)
    options = as_read_options({"columns": columns, "date_order": date_order})
    model = saved.model
    unit = model.recipe.level
    # As in a store, a model that reads no encoder still stands beside the default affect scores.
    affect = AffectChoice(saved.affect, saved.adapter) if saved.affect else _default_affect()

    names = ["risk", *(f"p_{level}" for level in model.levels), *NAMES]
    numbers = np.full((len(frame), len(names)), np.nan, np.float32)
    labels = np.full(len(frame), None, object)
    done = 0
    with progress("Predicting", "rows", len(frame)) as show:
        for batch in post_batches(frame, options, unit, model.reads, call):
            posts = _with_features(batch, affect)
            examples = with_moments(Examples.of(posts, unit), model.moments)
            prediction = model.predict(Extracts(examples))

            rows, post_of_row = positions(posts)
            example_of_row = np.arange(len(examples)).repeat(examples.sizes)[post_of_row]
            labels[rows] = np.array(prediction.labels, object)[example_of_row]
            numbers[rows] = np.column_stack(
                [
                    prediction.risk[example_of_row],
                    prediction.probabilities[example_of_row],
                    mean_scores(posts)[post_of_row],
                ]
            )
            done += len(rows)
            show(done)

    result = pd.DataFrame(numbers, index=frame.index, columns=names)
    result.insert(0, "label", pd.array(labels, dtype="str"))
    return result


def embed(texts: Any, columns: Any, name: Any, call: Call) -> NDArray[np.float32]:
    """Compute the `embedding` block for each row of the texts, with the affect model `name`."""
    frame = as_frame(texts)
    options = as_read_options({"columns": columns})
    affect = _default_affect() if name is None else AffectChoice.of(as_path("affect", name), None)

    vectors = np.full((len(frame), _dimensions(affect)), np.nan, np.float32)
    done = 0
    with progress("Embedding", "rows", len(frame)) as show:
        for batch in post_batches(frame, options, "post", ["encoder"], call):
            examples = Examples.of(_with_features(batch, affect), "post")
            rows, post_of_row = positions(batch)
            vectors[rows] = Embedding().extract(examples)[post_of_row]
            done += len(rows)
            show(done)
    return vectors


def _with_features(posts: pa.Table, affect: AffectChoice) -> pa.Table:
    texts = texts_of(posts)
    parts = np.cumsum([len(text) for text in texts]) // _CHARACTERS_AT_ONCE
    bounds = [0, *(np.flatnonzero(np.diff(parts)) + 1), len(texts)]
    features = pa.concat_tables(
        affect.tuned_model(texts[start:stop]).to_arrow() for start, stop in pairwise(bounds)
    )
    for name in FEATURES.names:
        posts = posts.append_column(name, features[name])
    return posts


@cache
def _default_affect() -> AffectChoice:
    return AffectChoice.of(None, None)


@cache
def _dimensions(affect: AffectChoice) -> int:
    width: int = affect.tuned_model(["A plain text."]).embeddings.shape[1]
    return width
