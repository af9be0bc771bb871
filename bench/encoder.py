"""The encoder against `transformers.pipeline`, on the same weights, posts and one core."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

from bench.common import best_times, table
from featurize.checkpoints import locate
from featurize.cleaning import Cleaning
from featurize.encoder import Encoder, Tokenizer, fastest_dtype
from featurize.networks import Embedder
from featurize.windows import split
from jobs.affect_choice import AffectChoice

# Each with the share of the posts that it reads, so that the larger one finishes as soon.
MODELS = {"sentence-transformers/all-MiniLM-L6-v2": 1, "FacebookAI/roberta-base": 1 / 4}


def in_windows(encoder: Encoder, texts: list[str]) -> np.ndarray:
    windows = split(texts, lambda some: [[ids] for ids in encoder.tokenizer(some)], 128)
    return encoder([window.ids[0] for window in windows])


def rivals(name: str, dtype: torch.dtype) -> list[Callable[[list[str]], object]]:
    """Ours, then the pipeline as it comes, then the pipeline in batches."""
    from transformers import pipeline

    checkpoint = locate(name)
    ours = Encoder(Tokenizer(checkpoint, Cleaning()), Embedder(checkpoint)).to("cpu", dtype)
    theirs = pipeline("feature-extraction", str(checkpoint.folder), device="cpu")
    # The pipeline cannot read past 512 tokens, so it does less work on long posts than ours.
    call = partial(theirs, return_tensors=True, truncation=True)
    return [partial(in_windows, ours), call, partial(call, batch_size=8)]


def speeds(sets: dict[str, list[str]], rounds: int) -> Iterator[list[str]]:
    for name, share in MODELS.items():
        for dtype in dict.fromkeys([torch.float32, fastest_dtype(torch.device("cpu"))]):
            calls = rivals(name, dtype)
            for title, every in sets.items():
                texts = every[: int(len(every) * share)]
                best_times([partial(call, texts[:2]) for call in calls], 1)
                seconds = best_times([partial(call, texts) for call in calls], rounds)
                yield [
                    name.partition("/")[2],
                    str(dtype).removeprefix("torch."),
                    title,
                    *(f"{len(texts) / each:.1f}" for each in seconds),
                    *(f"{each / seconds[0]:.2f}" for each in seconds[1:]),
                ]


def default_model(sets: dict[str, list[str]]) -> Iterator[list[str]]:
    """Where the CPU lacks half precision it is emulated, which still shows its error."""
    for title, texts in sets.items():
        model = AffectChoice.of("default", None).model
        some = texts[: len(texts) // 3]
        exact = model(some).scores
        (seconds,) = best_times([partial(model.to("cpu"), texts)], 1)
        errors = [
            np.abs(AffectChoice.of("default", None).model.to("cpu", dtype)(some).scores - exact)
            for dtype in (torch.bfloat16, torch.float16)
        ]
        yield [title, f"{len(texts) / seconds:.1f}", *(f"{error.max():.4f}" for error in errors)]


def post_sets(data: Path, tweets: int, posts: int) -> dict[str, list[str]]:
    twitter = pd.read_parquet(data / "affect/tweet_sentiment.parquet").text
    rows = pd.read_parquet(data / "reddit/posts.parquet")
    reddit = rows.title + "\n\n" + rows.text
    return {
        "Tweets": twitter.sample(tweets, random_state=0).tolist(),
        # These fit in 512 tokens, so both sides do the same work.
        "Reddit, under 2,000 characters": (
            reddit[reddit.str.len() < 2000].sample(posts, random_state=0).tolist()
        ),
        "Reddit, any length": reddit.sample(posts, random_state=0).tolist(),
    }


def main(data: Path, tweets: int = 400, posts: int = 60, rounds: int = 2) -> None:
    torch.set_num_threads(1)
    sets = post_sets(data, tweets, posts)
    header = ["Model", "Precision", "Posts", "Harken", "Pipeline", "In batches of 8"]
    table([*header, "Times the pipeline", "Times its batches"], speeds(sets, rounds))
    print()
    table(["Posts", "Default model", "Worst error in bf16", "In fp16"], default_model(sets))


if __name__ == "__main__":
    typer.run(main)
