"""`self-train`, and the pool in `compare` and `tune`, on real Ray."""

import pandas as pd
import pytest

from harken.corpus.errors import UsageError
from harken.jobs.compare import compare
from harken.jobs.evaluate import evaluate
from harken.jobs.self_train import self_train
from harken.jobs.training import audit
from harken.jobs.training.options import FitOptions, LabelOptions, SelfTrainingOptions
from harken.jobs.tune import tune
from harken.models.saving.saved import SavedModel
from harken.models.self_training.journal import Journal
from tests.labelled import HERE, forum, saved, setup, topics

FIT = FitOptions(folds="3", changes=["features.words.min_examples=1"])


def test_a_killed_run_resumes_and_leaves_a_trail_of_only_eligible_posts(ray, tmp_path, monkeypatch):
    labelled, pool, held = topics(45, seed=0), topics(600, seed=1), topics(3, seed=2)
    barred = [
        {"id": "copy", "text": labelled[0]["text"].upper() + "!"},
        {"id": "same-author", "author": labelled[0]["author"], "text": "gword1 gword2 gword3"},
        {"id": "held", "text": held[0]["text"]},
        {"id": "held-author", "author": held[1]["author"].upper(), "text": "aword1 aword2 aword3"},
        {"id": "0", "text": pool[0]["text"] + " "},
    ]
    files = [saved(tmp_path, pool + barred, "pool.jsonl")], [saved(tmp_path, held, "held.jsonl")]
    arguments = [saved(tmp_path, labelled)], str(tmp_path / "model")
    options = {"recipe": "tfidf", "fit": FIT}
    options["self_training"] = SelfTrainingOptions(*files, rounds=1, per_round=900)
    write = Journal.write

    def killed(self, rounds):
        write(self, rounds)
        if len(rounds) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "write", killed)
        self_train(*arguments, placement=HERE, **options)
    summary = self_train(*arguments, to_label=12, **options)
    assert (summary.resumed_rounds, summary.kept_round, summary.pool) == (2, 1, 600)
    assert (
        "the model of round 1" in str(summary) and SavedModel.read(summary.trained.out).record.notes
    )

    trail = tmp_path / "model/self-training"
    names = {path.name for path in trail.iterdir()}
    assert names == {"pseudo-labels.csv", "rounds.csv", "rounds.html", "to-label.csv"}
    picked, truth = pd.read_csv(trail / "pseudo-labels.csv"), {p["id"]: p["label"] for p in pool}
    assert len(picked) == summary.pseudo_labels > 500 and set(picked.id) <= truth.keys()
    assert (picked.id.map(truth) == picked.pseudo_label).mean() > 0.9
    assert picked.confidence.between(1 / 3, 1).all() and set(picked["round"]) == {1}
    chosen = [post for post in pool if post["id"] in set(picked.id)]
    overlap = evaluate([saved(tmp_path, chosen, "chosen.jsonl")], summary.trained.out)
    assert overlap.seen_authors == overlap.seen_texts == len(picked)

    todo = pd.read_csv(trail / "to-label.csv")
    todo.assign(label=todo.id.map(truth)).to_csv(trail / "to-label.csv", index=False)
    posts = labelled + [post | {"label": None} for post in pool]
    assert len(setup(tmp_path, posts, labels=[trail / "to-label.csv"]).study.y) == 45 + 12
    assert audit._unfilled(str(trail)).endswith("to-label-2.csv")


def test_compare_measures_what_self_train_runs_and_encodes_the_posts_once(tmp_path):
    inputs = [saved(tmp_path, topics(45, seed=0))]
    options = {
        "self_training": SelfTrainingOptions([saved(tmp_path, topics(200, seed=1), "pool.jsonl")]),
        "labels": LabelOptions(store=str(tmp_path / "store")),
        "fit": FitOptions(folds="3", changes=[*FIT.changes, "features.length.block=length"]),
        "placement": HERE,
    }
    compared = compare(inputs, ["tfidf"], **options)
    trained = self_train(inputs, str(tmp_path / "model"), recipe="tfidf", **options)
    assert (compared.account.encoded, trained.trained.account.encoded) == (245, 0)
    assert [(t.name, t.against) for t in compared.tests] == [("tfidf self-trained", "tfidf")]
    assert trained.kept_round and compared.recipes[1].metrics == trained.trained.metrics
    assert compared.recipes[0].metrics.log_loss == trained.rounds[0].log_loss


def test_tune_searches_the_settings_of_self_training(ray, tmp_path):
    pool = SelfTrainingOptions(
        [saved(tmp_path, topics(200, seed=1), "pool.jsonl")], threshold=0.999
    )
    inputs, out = [saved(tmp_path, topics(45, seed=0))], str(tmp_path / "model")
    summary = tune(inputs, out, recipe="tfidf", fit=FIT, total=2, self_training=pool)
    assert summary.best.keys() == {f"self_training.{n}" for n in ("rounds", "per_round", "weight")}
    assert "this is the supervised model" in summary.trained.account.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": "1,2"}, "each of the 3 levels"),
        ({"paper": True, "rounds": 2}, "takes no other"),
        ({"pseudo_weight": 2}, "less than or equal to 1"),
    ],
)
def test_refusals(tmp_path, options, message):
    posts = [saved(tmp_path, forum())]
    with pytest.raises(UsageError, match=message):
        self_train(
            posts, str(tmp_path / "model"), self_training=SelfTrainingOptions(posts, **options)
        )
