"""The encoder beside its peers, on the same weights, the same windows and one core."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench import posts
from bench.arithmetic import matrix_rate, operations
from bench.common import best_times, timed
from bench.peers import PIPELINE, Peer, peers
from harken.corpus.schema import texts_of
from harken.featurize.encoder.batching import Encoder, fastest_dtype
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.pretrained import Embedder
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import Splitter
from harken.featurize.text.cleaning import Cleaning
from harken.jobs.scoring.affect_choice import AffectChoice

# Each with its number of tweets and of Reddit posts.
MODELS = {"sentence-transformers/all-MiniLM-L6-v2": (800, 60), "FacebookAI/roberta-base": (200, 15)}
BATCH_SIZES = (1, 4, 16, 64)
TOLERANCE = 0.02
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Runner:
    name: str
    batch_size: int | None
    rate: float
    """Posts a second."""
    error: float
    """The largest difference from fp32 in any number of any embedding."""


@dataclass(frozen=True)
class Race:
    model: str
    posts: str
    ours: Runner
    peers: list[Runner]
    operations: float
    """Of the encoder, in a second."""
    matrix_rate: float

    @property
    def pipeline(self) -> Runner:
        return next(each for each in self.peers if each.name == PIPELINE)

    @property
    def best_runtime(self) -> Runner:
        allowed = max(TOLERANCE, self.ours.error)
        exact = (e for e in self.peers if e.name != PIPELINE and e.error <= allowed)
        return max(exact, key=lambda each: each.rate)


def races(data: Path, rounds: int) -> Iterator[Race]:
    torch.set_num_threads(1)
    for name, (tweets, long) in MODELS.items():
        checkpoint = locate(name)
        embedder = Embedder(checkpoint)
        exact = Encoder(Tokenizer(checkpoint, Cleaning()), embedder.for_inference())
        ours, config = exact.to("cpu"), embedder.model.config
        with tempfile.TemporaryDirectory() as folder:
            others = dict(peers(checkpoint, Path(folder)))
        for title, whole in _sets(data, tweets, long).items():
            texts = _windows(exact.tokenizer, whole)
            ids = exact.tokenizer(texts)
            found = _race(ours, others, texts, exact(ids), len(whole), rounds)
            work = operations(config, config.num_hidden_layers, list(map(len, ids))) / len(whole)
            rates = work * found[0].rate, matrix_rate(CPU, fastest_dtype(CPU))
            yield Race(name.partition("/")[2], title, found[0], found[1:], *rates)


def default_model(data: Path) -> Iterator[list[str]]:
    """Where the CPU lacks half precision it is emulated, which still shows its error."""
    model = AffectChoice.of("default", None).model
    for title, texts in _sets(data, 400, 30).items():
        (seconds,) = best_times([partial(model.to("cpu"), texts)], 2)
        exact = model(texts).scores
        errors = [
            np.abs(model.to("cpu", dtype)(texts).scores - exact).max()
            for dtype in (torch.bfloat16, torch.float16)
        ]
        yield [title, f"{len(texts) / seconds:.1f}", *(f"{error:.3f}" for error in errors)]


def _sets(data: Path, tweets: int, long: int) -> dict[str, list[str]]:
    return {
        "Tweets": posts.tweets(data, tweets),
        "Reddit": texts_of(posts.reddit(data, long)),
    }


def _windows(tokenizer: Tokenizer, texts: list[str]) -> list[str]:
    """Cleaned, so that all read the same, and distinct, so that none can skip one."""
    found = Splitter([tokenizer], 128)(texts)
    spans = zip(np.repeat(range(len(texts)), found.counts), found.spans, strict=True)
    # Twice, since some posts are escaped twice, and the encoder will clean these once more.
    return list(dict.fromkeys(Cleaning()(Cleaning()(texts[i][a:b])) for i, (a, b, _) in spans))


def _race(
    ours: Encoder,
    others: dict[str, Peer],
    texts: list[str],
    exact: np.ndarray,
    posts: int,
    rounds: int,
) -> list[Runner]:
    sizes = {name: _best_size(peer, texts) for name, peer in others.items()}
    calls = {"Harken": lambda: ours(ours.tokenizer(texts))}
    calls |= {name: partial(peer, texts, sizes[name]) for name, peer in others.items()}
    outputs = {}
    kept = [lambda name=name: outputs.update({name: calls[name]()}) for name in calls]
    return [
        Runner(name, sizes.get(name), posts / seconds, float(np.abs(outputs[name] - exact).max()))
        for name, seconds in zip(calls, best_times(kept, rounds), strict=True)
    ]


def _best_size(peer: Peer, texts: list[str]) -> int:
    peer(texts[:2], 2)
    return min(BATCH_SIZES, key=lambda size: timed(partial(peer, texts, size)))
