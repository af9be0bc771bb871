"""The encoder on a GPU, without Ray or a download: real architectures with random weights.

It needs only torch, transformers, numpy and pyarrow.
"""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from bench import posts
from bench.arithmetic import matrix_rate, operations
from bench.common import best_times, table
from harken.corpus.schema import texts_of
from harken.featurize.encoder.batching import Encoder, fastest_dtype
from harken.featurize.encoder.hub import Pretrained
from harken.featurize.encoder.pretrained import Embedder, one_pass
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.encoder.windows import Splitter
from harken.featurize.text.cleaning import Cleaning

ADAPTER = Path(__file__).parent.parent / "featurize/encoder/shipped/adapter.safetensors"
_CHECKED = 64
_splitters: list[Splitter] = []


@dataclass(frozen=True)
class Shape:
    family: str
    width: int
    layers: int
    has_adapter: bool
    blocks: int
    """Of each kind of post, in one timed run."""


SHAPES = {
    "The default model": Shape("bert", 384, 6, True, 48),
    "RoBERTa-base": Shape("roberta", 768, 12, False, 16),
}


def report(data: Path, device: str, tweets: int = 20_000, blocks: int | None = None) -> None:
    """`tweets` is their number in a block. One of Reddit posts has a twelfth as many."""
    sets = {
        "Tweets": posts.tweets(data, tweets),
        "Reddit": texts_of(posts.reddit(data, tweets // 12)),
    }
    rows = (
        [name, *row]
        for name, shape in SHAPES.items()
        for row in _rows(data, replace(shape, blocks=blocks or shape.blocks), sets, device)
    )
    rates = ["Posts a second", "Without tokenising", "Matrix rate", "Difference from the CPU"]
    table(["Model", "Posts", *rates], rows)


def _rows(data: Path, shape: Shape, sets: dict[str, list[str]], device: str) -> Iterator[list[str]]:
    place, (exact, config) = torch.device(device), _random_model(data, shape)
    encoder, splitter = exact.to(device), Splitter([exact.tokenizer], 128)
    peak = matrix_rate(place, fastest_dtype(place))
    helpers = max(1, len(os.sched_getaffinity(0)) - 1)
    with multiprocessing.get_context("spawn").Pool(helpers, _keep, (splitter,)) as pool:
        for title, texts in sets.items():
            ids = splitter(texts).ids[0]
            sample = np.linspace(0, len(ids) - 1, _CHECKED).astype(int)
            difference = np.abs(encoder(ids)[sample] - exact(ids.take(sample))).max()
            fed = partial(pool.imap_unordered, _tokenise, [texts] * shape.blocks)
            runs = [partial(_encode, encoder, fed), partial(_encode, encoder, [ids].copy)]
            whole, one = best_times(runs, 3)
            layers = shape.layers * 3 // 2 if shape.has_adapter else shape.layers
            distinct = [len(each) for each in set(map(tuple, ids.to_pylist()))]
            share = operations(config, layers, distinct) / one / peak
            rates = (f"{len(texts) / each:,.0f}" for each in (whole / shape.blocks, one))
            yield [title, *rates, f"{share:.0%} of {peak / 1e12:.3g} TFLOPS", f"{difference:.4f}"]


def _random_model(data: Path, shape: Shape) -> tuple[Encoder, object]:
    """Its vocabulary is learned on the spot, so texts take about as many tokens as they would."""
    from transformers import AutoConfig, AutoModel, BertTokenizer, RobertaTokenizer

    empty = BertTokenizer() if shape.family == "bert" else RobertaTokenizer()
    texts = posts.tweets(data, 10_000) + texts_of(posts.reddit(data, 3000))
    vocabulary = empty.train_new_from_iterator(texts, 30_522, show_progress=False)
    config = AutoConfig.for_model(
        shape.family,
        vocab_size=len(vocabulary),
        hidden_size=shape.width,
        intermediate_size=4 * shape.width,
        num_hidden_layers=shape.layers,
    )
    with tempfile.TemporaryDirectory() as folder:
        torch.manual_seed(0)
        AutoModel.from_config(config).save_pretrained(folder)
        vocabulary.save_pretrained(folder)
        checkpoint = Pretrained("with random weights", "", Path(folder))
        tokenizer = Tokenizer(checkpoint, Cleaning(emoji_as_words=bool(find_spec("emoji"))))
        if shape.has_adapter:
            return Encoder(tokenizer, one_pass(checkpoint, load_file(ADAPTER))), config
        return Encoder(tokenizer, Embedder(checkpoint).for_inference()), config


def _keep(splitter: Splitter) -> None:
    _splitters.append(splitter)


def _tokenise(texts: list[str]) -> object:
    return _splitters[0](texts).ids[0]


def _encode(encoder: Encoder, blocks: partial) -> None:
    for ids in blocks():
        encoder(ids)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--tweets", type=int, default=20_000, help="In a block.")
    parser.add_argument("--blocks", type=int)
    report(**vars(parser.parse_args()))
