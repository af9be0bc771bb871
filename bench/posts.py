"""The posts on which speed is measured."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def tweets(data: Path, count: int) -> list[str]:
    """No two are the same."""
    texts = pq.read_table(data / "affect/tweet_sentiment.parquet")["text"].unique()
    return texts.take(np.random.default_rng(0).permutation(len(texts))[:count]).to_pylist()


def reddit(data: Path, count: int | None = None) -> pa.Table:
    """Posts at even steps from the shortest to the longest, so that a few stand for the file."""
    posts = pq.read_table(data / "reddit/posts.parquet")
    if count is None or count >= len(posts):
        return posts
    order = pc.sort_indices(pc.utf8_length(posts["text"])).to_numpy()
    return posts.take(np.sort(order[((np.arange(count) + 0.5) * len(posts) / count).astype(int)]))
