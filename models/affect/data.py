"""Read the three labelled sets that train and measure an affect model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from harken.corpus.errors import UsageError
from harken.featurize.encodings import Float32Array
from harken.featurize.scores import GROUPS, MULTI_LABEL, NAMES, SLICES

FILES = {
    "sentiment": "tweet_sentiment.parquet",
    "emotion": "goemotions.parquet",
    "tweet": "tweet_emotion.parquet",
}


@dataclass(frozen=True)
class Labelled:
    """Texts with a 0 or 1 for each score of their own set's group, and NaN for the others."""

    texts: list[str]
    targets: Float32Array


def read_split(folder: Path, split: str) -> Labelled:
    """Read the rows of all three sets whose `split` column has this value."""
    sets = [_read_set(folder / name, group, split) for group, name in FILES.items()]
    return Labelled(
        texts=[text for labelled in sets for text in labelled.texts],
        targets=np.concatenate([labelled.targets for labelled in sets]),
    )


def _read_set(path: Path, group: str, split: str) -> Labelled:
    column = "labels" if group == MULTI_LABEL else "label"
    try:
        table = pq.read_table(path, columns=["text", column], filters=[("split", "=", split)])
    except (OSError, pa.ArrowException):
        raise UsageError(
            f"{path} must be a Parquet file with the columns text, {column} and split."
        ) from None
    table = table.drop_null()
    if not table.num_rows:
        raise UsageError(f"{path} has no labelled rows whose split is {split}.")
    targets = np.full((table.num_rows, len(NAMES)), np.nan, dtype=np.float32)
    for row, value in zip(targets, table[column].to_pylist(), strict=True):
        labels = set(value) if isinstance(value, list) else {value}
        if not labels <= set(GROUPS[group]):
            raise UsageError(f"The labels in {path} must be among {', '.join(GROUPS[group])}.")
        row[SLICES[group]] = [label in labels for label in GROUPS[group]]
    return Labelled(table["text"].to_pylist(), targets)


def rows_of(group: str, targets: Float32Array) -> NDArray[np.bool_]:
    """Mark the rows that come from this group's set."""
    return ~np.isnan(targets[:, SLICES[group].start])
