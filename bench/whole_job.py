"""`harken score` from start to exit, beside the bare encoder and what others would run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pyarrow.parquet as pq
import torch

from bench import posts
from bench.common import best_times, run_harken, timed
from bench.three_pipelines import seconds_of_work, share_read
from harken.corpus.schema import texts_of
from harken.featurize.encoder.affect import AffectModel
from harken.jobs.scoring.affect_choice import AffectChoice

CORES = len(os.sched_getaffinity(0))
# For each core. Both would take too long on the whole file, and a few posts stand for it.
_BARE_POSTS, _PIPELINE_POSTS = 300, 32
# These keep a bare Ray on loopback, and from reporting its use.
_QUIET = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@dataclass(frozen=True)
class Rates:
    """In posts a second."""

    posts: int
    job: float
    with_model: float
    bare: float
    pipelines: float
    share_read: float
    """Not a rate: how much of the text the pipelines read."""


def rates(data: Path, count: int | None, model: Path | None) -> Rates:
    """The bare encoder runs before and after each job, since a machine's speed drifts."""
    chosen = posts.reddit(data, count)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pq.write_table(chosen, file := folder / "posts.parquet")
        if model is None:
            run_harken("train", data / "ltedi/train.parquet", "--out", model := folder / "auto")
        texts, seconds = texts_of(chosen), []
        bare = [_bare_seconds(data, texts)]
        for store, own in {"plain": "none", "labelled": model}.items():
            seconds.append(_score(file, folder / store, "--model", own))
            bare.append(_bare_seconds(data, texts))
    few = texts_of(posts.reddit(data, _PIPELINE_POSTS * CORES))
    ours = (len(texts) / each for each in (*seconds, sum(bare) / len(bare)))
    return Rates(len(texts), *ours, len(few) / seconds_of_work(few, CORES), share_read(texts))


def ten_posts(data: Path, rounds: int) -> list[float]:
    """The seconds to score and label them into a new store, and those of a bare start."""
    with tempfile.TemporaryDirectory() as name:
        pq.write_table(posts.reddit(data, 10), file := Path(name, "ten.parquet"))
        # Where its home holds this file, Ray asks no cloud for metadata.
        Path(name, "ray_bootstrap_config.yaml").write_text("{}")
        settings = os.environ | _QUIET | {"HOME": name, "RAY_TMPDIR": name}
        bare = [sys.executable, "-c", "import torch, transformers, ray; ray.init('local')"]
        rivals = [
            lambda: _score(file, tempfile.mkdtemp(dir=name)),
            partial(subprocess.run, bare, env=settings, cwd=name, check=True, capture_output=True),
        ]
        return best_times(rivals, rounds)


def _score(file: Path, store: Path | str, *options: Path | str) -> float:
    """On CPUs, as its rivals are."""
    return run_harken("score", file, "--store", store, "--gpus-per-actor", "0", *options)


def _bare_seconds(data: Path, texts: list[str]) -> float:
    """For those texts, scaled by characters from a sample that is ready in each core's process."""
    sample = texts_of(posts.reddit(data, _BARE_POSTS * CORES))
    shares = [sample[core::CORES] for core in range(CORES)]
    spawn = multiprocessing.get_context("spawn")
    ready = spawn.Barrier(CORES)
    with ProcessPoolExecutor(CORES, spawn, _load, (ready,)) as pool:
        busy = sum(pool.map(_seconds_to_encode, shares))
    return busy / CORES * sum(map(len, texts)) / sum(map(len, sample))


@cache
def _model() -> AffectModel:
    return AffectChoice.of("default", None).model.to("cpu")


def _load(ready: "multiprocessing.synchronize.Barrier") -> None:
    torch.set_num_threads(1)
    _model()
    ready.wait()


def _seconds_to_encode(texts: list[str]) -> float:
    return timed(partial(_model(), texts))
