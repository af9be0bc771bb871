"""Train the starter model with `train`, measure it on held-out communities, and save it."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from bench.starter.data import ADVICE, lessons, reddit
from harken.corpus.reading.options import ReadOptions
from harken.featurize.blocks.extracts import Extracts
from harken.jobs.runtime.connection import connected
from harken.jobs.runtime.session import Session
from harken.jobs.scoring.affect_choice import AffectChoice
from harken.jobs.train import train
from harken.jobs.training.feature_cache import cache_for, with_features
from harken.jobs.training.labelled import read_dataset
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.models.saving.saved import STARTER, SavedModel

# On folds of the training and dev posts, it makes four in five of the crisis community's red.
_MIN_RECALL = 0.74


def measure(
    saved: SavedModel, posts: pd.DataFrame, file: Path, cache: Path, advice: list[str]
) -> str:
    posts.to_parquet(file)
    options = LabelOptions(store=str(cache))
    held = read_dataset([str(file)], unit="post", reading=ReadOptions(), options=options)
    with Session() as session:
        features = cache_for(held, session, affect=AffectChoice(saved.affect, saved.adapter))
        encoded, _ = with_features(held.examples.posts, features, session)
    examples = replace(held.examples, posts=encoded)
    said = saved.model.predict(Extracts(examples))
    rows = pd.DataFrame({"kind": held.labels, "community": examples.last("community")})
    rows = rows.assign(label=said.labels, risk=said.risk)
    calm, ends = rows[rows.kind == "green"], rows[rows.kind != "amber"]
    parts = {
        "The suicide-support community": rows[rows.kind == "red"],
        "Communities on depression, anxiety and the like": rows[rows.kind == "amber"],
        f"{calm.community.nunique()} other communities": calm,
        f"Of those, {len(advice)} on advice and relationships": calm[calm.community.isin(advice)],
    }
    labels = ["red", "amber", "unsure", "green"]
    lines = [f"| Held-out posts of | Posts | {' | '.join(labels)} |", "|---" * 6 + "|"]
    for name, own in parts.items():
        shares = " | ".join(f"{(own.label == label).mean():.1%}" for label in labels)
        lines.append(f"| {name} | {len(own):,} | {shares} |")
    auc = roc_auc_score(ends.kind == "red", ends.risk)
    return "\n".join(
        [*lines, "", f"The AUC of `risk` between the first row and the third is {auc:.3f}."]
    )


def main(
    data: Path,
    cache: Annotated[Path, typer.Argument(help="A store that keeps the features.")],
    held_out: Annotated[
        Literal["dev", "test"], typer.Option(help="With dev, the model is only measured.")
    ] = "test",
) -> None:
    learned = ("train", "dev") if held_out == "test" else ("train",)
    with tempfile.TemporaryDirectory() as name, connected():
        folder = Path(name)
        lessons(data, learned).to_parquet(folder / "lessons.parquet")
        options = LabelOptions(group_by=["family"], store=str(cache))
        fit = FitOptions(min_recall=_MIN_RECALL)
        train(
            [str(folder / "lessons.parquet")],
            f"{name}/model",
            recipe="starter",
            labels=options,
            fit=fit,
        )
        saved, posts = SavedModel.read(f"{name}/model"), reddit(data).query("split == @held_out")
        figures = measure(saved, posts, folder / "held.parquet", cache, ADVICE[held_out])
    print(figures)
    if held_out == "test":
        about = Path(__file__).with_name("about.md").read_text().replace("FIGURES", figures)
        # It ships without the hashes of the posts and authors that it learned from.
        replace(saved, seen=None, record=replace(saved.record, about=about)).write(str(STARTER))


if __name__ == "__main__":
    typer.run(main)
