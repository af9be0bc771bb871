"""A linear probe on the stored embedding, beside one on the plain backbone's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize

from bench.common import table
from harken.featurize.encoder.affect import AffectModel
from harken.featurize.encoder.batching import Encoder
from harken.featurize.encoder.hub import locate
from harken.featurize.encoder.pretrained import Embedder
from harken.jobs.scoring.affect_choice import AffectChoice


def rows(data: Path, model: AffectModel, most: int) -> Iterator[list[str]]:
    described = model.description.embedding
    tokenizer = model.encoders["embedding"].tokenizer
    plain = Encoder(
        tokenizer, Embedder(locate(described.model, described.revision)).for_inference()
    ).to("cpu")
    for name, file in (("LT-EDI", "ltedi/train.parquet"), ("C-SSRS", "cssrs/posts.parquet")):
        posts = pd.read_parquet(data / file).dropna(subset="label")
        posts = posts.sample(min(most, len(posts)), random_state=0)
        texts, labels = posts.text.tolist(), posts.label.to_numpy()
        features = model(texts)
        owners = np.repeat(range(len(texts)), features.counts)
        passages = [texts[i][a:b] for i, (a, b, _) in zip(owners, features.spans, strict=True)]
        windows = plain(tokenizer(passages))
        shuffled = StratifiedKFold(5, shuffle=True, random_state=0)
        folds = PredefinedSplit(posts.fold) if "fold" in posts else shuffled
        probe = LogisticRegression(class_weight="balanced", max_iter=1000)
        results = [
            cross_val_predict(probe, normalize(features.mean(each)), labels, cv=folds)
            for each in (features.embeddings, windows)
        ]
        yield [
            f"{len(posts):,} of {name}",
            *(f"{f1_score(labels, result, average='macro'):.3f}" for result in results),
            f"{np.abs(features.embeddings - windows).max():.4f}",
        ]


def main(data: Path, posts: int = 2700) -> None:
    model = AffectChoice.of("default", None).model.to("cpu")
    table(
        ["Posts", "Stored embedding", "Plain MiniLM", "Largest difference"],
        rows(data, model, posts),
    )


if __name__ == "__main__":
    typer.run(main)
