"""The encoder's output for some posts, as arrays and as the store's columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from harken.corpus.schema import FEATURES, WINDOW
from harken.featurize.scores import NAMES

Float32Array = NDArray[np.float32]


@dataclass(frozen=True)
class Encodings:
    """The spans, scores and embeddings of some posts' windows.

    `counts` has each post's number of windows. The other arrays have a row for each window.
    """

    counts: NDArray[np.intp]
    spans: NDArray[np.int32]
    """Each window's start, end and tokens."""
    scores: Float32Array
    embeddings: NDArray[np.float16]

    @classmethod
    def from_arrow(cls, posts: pa.Table) -> Self:
        """Read the store's `windows`, `scores` and `embeddings` columns."""
        windows = pc.list_flatten(posts["windows"]).combine_chunks()
        packed = np.frombuffer(b"".join(posts["embeddings"].to_pylist()), "<f2")
        return cls(
            counts=pc.list_value_length(posts["windows"]).to_numpy().astype(np.intp),
            spans=np.column_stack([field.to_numpy() for field in windows.flatten()]),
            scores=_scores(posts),
            embeddings=packed.reshape(len(windows), -1),
        )

    @property
    def starts(self) -> NDArray[np.intp]:
        """The row of each post's first window."""
        starts: NDArray[np.intp] = self.counts.cumsum() - self.counts
        return starts

    def mean(self, values: Float32Array | NDArray[np.float16]) -> Float32Array:
        """Average the values of each post's windows, weighted by their tokens."""
        return _mean(values, self.counts, self.spans[:, 2])

    def to_arrow(self) -> pa.Table:
        """Build the store's `windows`, `scores` and `embeddings` columns."""
        bounds = np.r_[0, self.counts.cumsum()]
        windows = pa.StructArray.from_arrays(list(self.spans.T), fields=list(WINDOW))
        scores = pa.FixedSizeListArray.from_arrays(self.scores.ravel(), len(NAMES))
        halves = np.ascontiguousarray(self.embeddings, "<f2")
        buffers = [None, pa.py_buffer(bounds * halves[0].nbytes), pa.py_buffer(halves)]
        columns = [
            pa.ListArray.from_arrays(bounds, windows),
            pa.ListArray.from_arrays(bounds, scores.cast(pa.list_(pa.float32()))),
            pa.Array.from_buffers(pa.large_binary(), len(self.counts), buffers),
        ]
        return pa.table(columns, schema=FEATURES)


def mean_scores(posts: pa.Table | pa.RecordBatch) -> Float32Array:
    """Average each stored post's 35 scores, from its `windows` and `scores` columns alone."""
    tokens = pc.struct_field(pc.list_flatten(posts["windows"]), "tokens").to_numpy()
    return _mean(_scores(posts), pc.list_value_length(posts["windows"]).to_numpy(), tokens)


def _scores(posts: pa.Table | pa.RecordBatch) -> Float32Array:
    flat: Float32Array = pc.list_flatten(posts["scores"], recursive=True).to_numpy()
    return flat.reshape(-1, len(NAMES))


def _mean(
    values: Float32Array | NDArray[np.float16],
    counts: NDArray[np.intp],
    tokens: NDArray[np.int32],
) -> Float32Array:
    starts = counts.cumsum() - counts
    sums = np.add.reduceat(values * tokens[:, None], starts)
    means: Float32Array = (sums / np.add.reduceat(tokens, starts)[:, None]).astype("f4")
    return means
