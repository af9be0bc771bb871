"""Define the store's format: its version and the shapes of its tables."""

import pyarrow as pa

from harken.corpus.schema import FEATURES, POST, TIME

FORMAT = 1

HISTORY = pa.schema(
    [
        ("revision", pa.int32()),
        ("digest", pa.string()),
        # The digests of its earlier texts and author's names, which no old export may bring back,
        # and of the edit times that lay in the future when they were read.
        ("earlier", pa.list_(pa.string())),
    ]
)
PROVENANCE = pa.schema([("affect", pa.string()), ("scored_at", TIME)])
STORED = pa.unify_schemas([POST, HISTORY, FEATURES, PROVENANCE])

REJECT = pa.schema([("file", pa.string()), ("line", pa.int64()), ("reason", pa.string())])
REJECTS = REJECT.append(pa.field("run", pa.string()))
_COUNTS = ("read", "scored", "unchanged", "updated", "skipped", "rejected")
RUNS = pa.schema(
    [("run", pa.string()), ("started_at", TIME), ("finished_at", TIME)]
    + [(name, pa.int64()) for name in _COUNTS]
    + [("max_rejected", pa.int64()), ("model_ids", pa.list_(pa.string()))]
)
FILES = pa.schema(
    [
        ("file", pa.string()),
        ("mark", pa.string()),
        ("run", pa.string()),
        ("read_at", TIME),
        ("posts", pa.int64()),
        ("skips", pa.string()),
        ("rejected", pa.int64()),
    ]
)

CHOICES = pa.schema(
    [
        ("chosen_at", TIME),
        ("level", pa.string()),
        ("model", pa.string()),
        ("recipe", pa.string()),
        ("levels", pa.list_(pa.string())),
        ("reads", pa.list_(pa.string())),
    ]
)
PREDICTIONS = pa.schema(
    [
        ("model", pa.string()),
        ("inputs", pa.string()),
        ("label", pa.string()),
        ("risk", pa.float32()),
        ("probabilities", pa.list_(pa.float32())),
    ]
)

TOMBSTONES = pa.schema([("salt", pa.string()), ("mark", pa.string()), ("before", TIME)])

TABLES = {
    "runs": RUNS,
    "rejects": REJECTS,
    "files": FILES,
    "choices": CHOICES,
    "predictions": PREDICTIONS,
    "tombstones": TOMBSTONES,
    "posts": STORED,
}
"""The tables, in the order in which they are made. A store exists once it has `posts`."""

FEATURE_CACHE = "features"
"""The table that training keeps features in. A store has it only once it is needed."""
CACHED = pa.unify_schemas(
    [pa.schema([("digest", pa.string()), ("author_marks", pa.list_(pa.string()))]), FEATURES]
)
SHAPES = TABLES | {FEATURE_CACHE: CACHED}
