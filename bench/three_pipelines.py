"""Batch inference as Ray Data's guide shows it, with the papers' three RoBERTa-base classifiers."""

import time

import numpy as np

from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.tokenizer import Tokenizer
from harken.featurize.scores import GROUPS
from harken.featurize.text.cleaning import Cleaning
from harken.jobs.runtime.connection import connected

_MODEL = "FacebookAI/roberta-base"


def seconds_of_work(texts: list[str], cores: int) -> float:
    """With every actor busy and no time for starting. The pipelines stop at 512 tokens."""
    folder = str(locate(_MODEL).folder)

    class Predictor:
        def __init__(self) -> None:
            from transformers import AutoModelForSequenceClassification, pipeline

            # Untrained heads cost what trained ones do.
            load = AutoModelForSequenceClassification.from_pretrained
            models = [load(folder, num_labels=len(labels)) for labels in GROUPS.values()]
            self.pipelines = [pipeline("text-classification", m, tokenizer=folder) for m in models]

        def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[float]]:
            start = time.perf_counter()
            for each in self.pipelines:
                each(batch["text"].tolist(), truncation=True, max_length=512, top_k=None)
            return {"seconds": [time.perf_counter() - start]}

    with connected():
        import ray.data

        posts = ray.data.from_items(
            [{"text": text} for text in texts], override_num_blocks=8 * cores
        )
        pool = ray.data.ActorPoolStrategy(size=cores)
        done = posts.map_batches(Predictor, compute=pool, num_cpus=1).take_all()
    return sum(row["seconds"] for row in done) / cores


def share_read(texts: list[str]) -> float:
    """Of the texts' tokens, by a pipeline that stops at 512."""
    tokenizer = Tokenizer(locate(_MODEL), Cleaning(None, None, emoji_as_words=False))
    lengths = np.array(list(map(len, tokenizer(texts))))
    return lengths.clip(max=512).sum() / lengths.sum()
