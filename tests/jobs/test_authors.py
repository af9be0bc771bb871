"""Authors and timelines through `train`, `score`, `export` and `report`."""

import random
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from harken.corpus.errors import UsageError
from harken.corpus.store.store import Store
from harken.jobs.evaluate import evaluate
from harken.jobs.export import export
from harken.jobs.forget import forget
from harken.jobs.report import report
from harken.jobs.score import score
from harken.jobs.train import train
from harken.jobs.training.options import FitOptions, LabelOptions
from harken.models.saving.saved import SavedModel
from tests.helpers import as_csv, write
from tests.labelled import HERE, saved, timelines


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a model of timelines, a model of authors that reads it, and a store of the features."""
    folder = tmp_path_factory.mktemp("authors")
    posts, kept = [saved(folder, timelines(36))], LabelOptions(store=str(folder / "features"))
    pool = [saved(folder, timelines(20, seed=1) + timelines(3), "pool.jsonl")]
    fit = FitOptions(folds="2", changes=["features.anomaly.epochs=2"])
    lows = pd.DataFrame(timelines(36)).label.eq("IE").groupby(lambda row: row // 6).any()
    rows = [{"author": f"writer0-{n}", "label": int(low)} for n, low in enumerate(lows)]
    labels = LabelOptions([str(write(folder / "labels.csv", as_csv(rows)))], store=kept.store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "harken.models.estimators.forecaster._trained",
            lambda *_: pytest.fail("Trained in a fold."),
        )
        summary = train(
            posts,
            str(folder / "moments"),
            recipe="moments-lr",
            labels=kept,
            fit=fit,
            unlabelled=pool,
            placement=HERE,
        )
        assert "the forecaster learned from 120 posts" in str(summary)
        assert "Coverage" in str(summary) and summary.metrics.timelines["window_3"].f1 > 0.7
        fit = FitOptions(folds="2", moments=str(folder / "moments"))
        summary = train(
            posts,
            str(folder / "bigru"),
            recipe="author-bigru",
            labels=labels,
            fit=fit,
            placement=HERE,
        )
        assert "the model of moments learned from 36 of these authors" in str(summary)
    return folder


def exported(store, level):
    export(str(store), f"{store}.parquet", level=level)
    table = pd.read_parquet(f"{store}.parquet")
    order = "id" if level == "post" else ["sentiment_negative", "posts"]
    return table.sort_values(order).reset_index(drop=True)


def emptied(folder, name):
    """A store with no posts, whose key is that of its twins."""
    if not (folder / "empty").exists():
        score([saved(folder, [{"text": ""}], "none.jsonl")], str(folder / "empty"), models=["none"])
    return str(shutil.copytree(folder / "empty", folder / name))


def test_a_model_of_authors_carries_its_model_of_moments(folder, tmp_path):
    moved = shutil.copytree(folder / "bigru", tmp_path / "model")
    model = SavedModel.read(str(moved)).model
    assert (
        model.pipeline.estimator.sizes_[0] == 35 + 3 and model.moments.recipe.name == "moments-lr"
    )
    labels = LabelOptions([str(folder / "labels.csv")], store=str(folder / "features"))
    summary = evaluate([str(folder / "posts.jsonl")], str(moved), labels=labels)
    assert (summary.metrics.examples, summary.account.encoded) == (
        36,
        0,
    ) and summary.metrics.flagged.auc is not None
    with pytest.raises(UsageError, match="takes a model of timelines"):
        fit = FitOptions(moments=str(moved))
        train(
            [str(folder / "posts.jsonl")],
            str(tmp_path / "x"),
            recipe="author-bigru",
            labels=labels,
            fit=fit,
            placement=HERE,
        )


def test_nights_in_any_order_equal_one_run_and_touch_only_who_posted(folder):
    models = [str(folder / "moments"), str(folder / "bigru"), "starter"]
    posts = [*timelines(6, seed=5), {"id": "one", "author": "once", "text": "Hello there."}]
    posts += [{"id": f"gone{n}", "author": "[deleted]", "text": "I cry."} for n in range(3)]
    late, edited = posts[1], posts[8] | {"text": "I cry and cry.", "edited_at": "2024-04-01"}
    earlier = random.Random(0).sample([post for post in posts if post is not late], len(posts) - 1)
    nightly, whole = emptied(folder, "nightly"), emptied(folder, "whole")
    score([saved(folder, earlier, "night.jsonl")], nightly, models=models, placement=HERE)
    # Two posts, the nine from those on in their timelines, and two authors.
    assert (
        score([saved(folder, [late, edited], "night.jsonl")], nightly, placement=HERE).predicted
        == 2 + 9 + 2
    )
    assert score([], nightly).predicted == 0
    score([nightly], whole, models=models, placement=HERE)
    for level in ("post", "author"):
        pd.testing.assert_frame_equal(exported(nightly, level), exported(whole, level), atol=0.01)

    by_post, by_author = exported(whole, "post"), exported(whole, "author")
    assert by_post.moment.isna().tolist() == by_post.author.isna().tolist()
    export(whole, str(folder / "posts.csv"))
    assert by_post.change.notna().sum() == 6 * 3 and "nan" not in (folder / "posts.csv").read_text()
    assert sorted(by_author.posts) == [1, *[6] * 6] and set(by_author.label) <= {"0", "1"}
    assert set(by_author.author) == set(by_post.author.dropna()) and "once" not in str(by_author)
    assert by_author.moments.sum() == by_post.moment.isin(["is", "ie"]).sum()
    assert by_author.first_post_at.min() == pd.Timestamp("2024-03-01T10:00:00Z")

    forget(whole, posts=[late["id"]])
    assert export(whole, f"{whole}.csv", level="author").unlabelled == 1
    assert score([], whole).predicted == 4 + 1


def test_an_author_of_thousands_of_posts_is_one_example(folder, tmp_path):
    few = str(tmp_path / "few")
    score([saved(tmp_path, timelines(5))], few, models=["none"], placement=HERE)
    many = pa.concat_tables([Store.open(few).dataset("posts").to_table()] * 100)
    for name, values in {
        "id": pc.cast(pa.arange(0, len(many)), pa.string()),
        "author": pa.repeat("busy", len(many)),
    }.items():
        many = many.set_column(many.schema.get_field_index(name), name, values)
    store = emptied(folder, "busy")
    Store.open(store).append(many)
    assert score([], store, models=[str(folder / "bigru")], placement=HERE).predicted == 1
    assert exported(store, "author").posts.tolist() == [3000]


def test_a_new_store_with_a_model_of_authors_still_has_a_queue(folder, tmp_path):
    store, posts = str(tmp_path / "store"), saved(tmp_path, timelines(6))
    models = score([posts], store, models=[str(folder / "bigru")], placement=HERE).models
    assert [each.recipe for each in models] == ["starter", "author-bigru"]
    high = (exported(store, "author").label == "1").sum()
    report(store, str(page := tmp_path / "page.html"))
    assert page.read_text().count("High risk") == high
