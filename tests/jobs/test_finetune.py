"""Transformers through `train-backbone`, `train`, `score`, `tune` and `self-train`, on real Ray."""

import csv
from contextlib import contextmanager

import pandas as pd
import pytest

from harken.corpus.errors import UsageError
from harken.featurize.encoder.backbone import Backbone
from harken.featurize.encoder.hub import locate
from harken.jobs.evaluate import evaluate
from harken.jobs.export import export
from harken.jobs.score import score
from harken.jobs.self_train import self_train
from harken.jobs.train import train
from harken.jobs.train_backbone import train_backbone
from harken.jobs.training.options import FitOptions, SelfTrainingOptions
from harken.jobs.tune import tune
from harken.models.networks.loop import Schedule
from harken.models.saving.saved import SavedModel
from tests import checkpoints
from tests.labelled import HERE, forum, saved

CHANGES = ["transformer.rate=0.01", "transformer.epochs=8", "transformer.patience=8"]


def plain(count, seed):
    """Simple enough for a tiny encoder that reads letters."""
    letters = {"green": "g", "amber": "a", "red": "r"}
    return [
        post | {"text": f"{letters[post['label']] * 9} {post['id']}"} for post in forum(count, seed)
    ]


@pytest.fixture(scope="module")
def folder(ray, tmp_path_factory):
    """With a model whose first run was interrupted after its fit, on two workers."""
    folder = tmp_path_factory.mktemp("finetune")
    checkpoints.bert(folder / "tiny")
    fit = FitOptions(backbone=str(folder / "tiny"), changes=CHANGES)
    posts, out = [saved(folder, plain(120, 0))], str(folder / "model")
    steps = []

    @contextmanager
    def counted(*_):
        yield steps.append

    def killed(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harken.jobs.runtime.torch_train.progress", counted)
        with pytest.MonkeyPatch.context() as kill, pytest.raises(KeyboardInterrupt):
            kill.setattr("harken.jobs.train.save", killed)
            train(posts, out, recipe="contrastive", fit=fit, workers=2)
        assert steps and len(list((folder / "model/unfinished-fits").iterdir())) == 1
        steps.clear()
        summary = train(posts, out, recipe="contrastive", fit=fit, workers=2)
    assert steps == [] and not (folder / "model/unfinished-fits").exists()
    assert summary.metrics.macro_f1 > 0.9 and "in one holdout" in str(summary)
    assert "96 examples in 32 groups" in (folder / "model/README.md").read_text()
    return folder


def test_score_and_evaluate_run_it_in_a_pool(folder, tmp_path):
    posts, store = plain(150, seed=1), str(tmp_path / "store")
    assert score([saved(tmp_path, posts)], store, models=[str(folder / "model")]).predicted == 150
    export(store, f"{store}.parquet")
    labels = pd.read_parquet(f"{store}.parquet").set_index("id").label
    summary = evaluate([store], str(folder / "model"))
    right = sum(labels[post["id"]] in (post["label"], "unsure") for post in posts)
    assert summary.metrics.accuracy > 0.9 and right >= 150 * summary.metrics.accuracy


def test_it_teaches_a_fast_model_which_only_unseen_labels_judge(folder, tmp_path):
    posts, pool = plain(120, 0), plain(90, seed=2)
    options = SelfTrainingOptions([saved(tmp_path, pool, "pool.jsonl")], rounds=1, per_round=60)
    out = str(tmp_path / "student")
    arguments = {"self_training": options, "recipe": "tfidf", "teacher": str(folder / "model")}
    summary = self_train([saved(tmp_path, posts)], out, to_label=0, **arguments)
    assert summary.trained.metrics.examples == 24 and not SavedModel.read(out).model.recipe.is_slow
    picked = pd.read_csv(tmp_path / "student/self-training/pseudo-labels.csv")
    assert picked.id.map({p["id"]: p["label"] for p in pool}).tolist() == [*picked.pseudo_label]
    assert len(picked) == 60 and not list(tmp_path.glob("student/*/unfinished*"))
    with pytest.raises(UsageError, match="labels that the teacher never learned from"):
        self_train([saved(tmp_path, posts[:45])], out, **arguments)


def test_tune_stops_a_weak_trial_after_an_epoch(folder, tmp_path):
    search = 'search={"transformer.rate" = {choices = [0.01, 1e-7, 2e-7, 3e-7]}}'
    fit = FitOptions(backbone=str(folder / "tiny"), changes=[*CHANGES, search])
    summary = tune(
        [str(folder / "posts.jsonl")], str(tmp_path), recipe="finetune", fit=fit, total=5
    )
    assert summary.best == {"transformer.rate": 0.01} and summary.stopped_early
    assert {row["folds"] for row in csv.DictReader((tmp_path / "trials.csv").open())} == {"0", "1"}


def test_a_backbone_learns_from_unlabelled_posts(folder, tmp_path):
    posts, held = saved(tmp_path, forum(60) + forum(6)), [saved(tmp_path, forum(1), "held.jsonl")]
    own = tmp_path / "own"
    options = {"backbone": str(folder / "tiny"), "schedule": Schedule(3, 0.01, 8)}
    summary = train_backbone([posts], str(own), exclude=held, **options)
    assert summary.posts == 57 and summary.losses[-1] < summary.losses[0]
    before, after = (
        Backbone.load(locate(str(place))).embedder.model.get_input_embeddings().weight
        for place in (folder / "tiny", own)
    )
    assert (before - after).abs().max() > 0.01

    fit = FitOptions(backbone=str(own), changes=CHANGES)
    trained = train([str(folder / "posts.jsonl")], None, recipe="finetune", fit=fit, placement=HERE)
    assert trained.metrics.macro_f1 > 0.9
    with pytest.raises(UsageError, match="new or empty folder"):
        train_backbone([posts], str(own), **options)
