"""A round of `harken self-train` on a million posts, beside a round on 100,000.

A post is two short sentences of the Reddit sample. Unless --affect names another, a one-layer cut
of MiniLM computes the features: they have the real shape, which is all that a round's cost
depends on. The real encoder is timed on a sample of the same posts.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from bench.common import HARKEN, peak_memory, table
from bench.stand_in import stand_in
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.models.saving.folder import AUDIT
from harken.models.self_training.journal import JOURNAL

_LABELS, _TIMED = 300, 5000
# The pool's size, and the pseudo-labels of its one round.
_RUNS = [(100_000, 500), (1_000_000, 500), (300_000, 100_000)]


def recombined(data: Path, size: int) -> pd.DataFrame:
    texts = pd.read_parquet(data / "reddit/posts.parquet")["text"]
    sentences = texts.str.findall(r"(?<=[.!?] )[A-Z][\w' ,]{12,32}[.!?]").explode().dropna()
    first, second = np.random.default_rng(0).choice(sentences.unique(), (2, size + size // 10))
    distinct = pd.Series(first + " " + second).drop_duplicates()[:size]
    return pd.DataFrame({"id": range(size), "text": distinct.to_numpy()})


def rows(data: Path, folder: Path, affect: str | None) -> Iterator[list[str]]:
    posts, store = recombined(data, max(size for size, _ in _RUNS)), folder / "store"
    yield from featurize(posts, store, affect or str(stand_in(folder)))
    yield from rounds(data, posts, store)


def featurize(posts: pd.DataFrame, store: Path, affect: str) -> Iterator[list[str]]:
    model, start = AffectChoice.of(None, None).model.to("cpu"), time.perf_counter()
    model(list(posts["text"][:_TIMED]))
    seconds = (time.perf_counter() - start) * len(posts) / _TIMED
    yield [f"The default encoder, scaled up from {_TIMED:,} posts", f"{seconds:,.0f} s", "", ""]
    posts.to_parquet(pool := store.with_name("pool.parquet"))
    own = ["--affect", affect, "--model", "none"]
    seconds, peak = peak_memory([HARKEN, "score", pool, "--store", store, *own])
    yield [f"Featurize {len(posts):,}", f"{seconds:,.0f} s", f"{peak:,.0f} MB", ""]


def rounds(data: Path, posts: pd.DataFrame, store: Path) -> Iterator[list[str]]:
    folder, pool = store.parent, store.with_name("pool.parquet")
    labelled = pd.read_parquet(data / "ltedi/train.parquet").sample(_LABELS, random_state=0)
    labelled.to_parquet(folder / "labelled.parquet")
    for size, count in _RUNS:
        posts[:size].to_parquet(pool)
        audit = (out := folder / f"model-{size}") / AUDIT
        command = [HARKEN, "self-train", folder / "labelled.parquet", "--unlabeled", pool]
        command += ["--store", store, "--out", out, "--rounds", "1", "--per-round", str(count)]
        # The journal is there from the end of the supervised fit.
        seconds, peak = peak_memory(command, (audit / JOURNAL).exists)
        last = pd.read_csv(audit / "rounds.csv").iloc[-1]
        name = f"A round on {size:,}: {last.pseudo_labels:,} pseudo-labels, kept: {last.kept}"
        yield [name, f"{last.seconds:,.0f} s", f"{peak:,.0f} MB", f"{seconds:,.0f} s"]


def main(data: Path, affect: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Work", "Time", "Peak memory", "The whole job"]
        table(header, rows(data.resolve(), Path(folder), affect))


if __name__ == "__main__":
    typer.run(main)
