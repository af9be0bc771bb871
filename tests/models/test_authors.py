"""Examples of authors and of timelines, their blocks and estimators, and their metrics."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import ReadOptions
from harken.featurize.blocks.authors import Bandwidth, Syntax
from harken.featurize.blocks.extracts import Extracts, View
from harken.featurize.blocks.ngrams import Ngrams
from harken.featurize.blocks.timelines import Difference, Earlier, Sequence, Turns
from harken.jobs.training.options import LabelOptions
from harken.models.context import Context
from harken.models.estimators.base import Sample
from harken.models.estimators.forecaster import Anomaly
from harken.models.estimators.forest import Forest
from harken.models.estimators.gru import Gru
from harken.models.metrics.timelines import OverTimelines, coverage, window
from harken.models.pipeline import Pipeline
from tests.helpers import as_csv, json_lines, write
from tests.labelled import authors, encoded, prepare, saved, setup, timelines


def marks(text):
    return np.array([each == "x" for each in text])


@pytest.mark.parametrize(
    ("truth", "called", "within_1", "covered"),
    [
        ("xx...", "xx...", (1, 1), (1, 1)),
        (".....", ".....", (None, None), (None, None)),
        ("x....", ".....", (None, 0), (None, 0)),
        ("x....", ".x..x", (1 / 2, 1), (0, 0)),
        # The first true post takes the earlier call, and leaves the later to the second.
        (".x.x.", "x.x..", (1, 1), (0, 0)),
        ("xxxx.x", ".xx...", (1, 2 / 5), (1 / 2, 4 / 5 * 1 / 2)),
    ],
)
def test_window_and_coverage(truth, called, within_1, covered):
    assert window(marks(truth), marks(called), 1) == pytest.approx(within_1)
    assert coverage(marks(truth), marks(called)) == pytest.approx(covered)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.integers(0, 4))
def test_a_window_matches_as_claiming_one_by_one_does(pairs, size):
    truth, called = np.array(pairs).T
    free = list(np.flatnonzero(called))
    for post in np.flatnonzero(truth):
        if near := [call for call in free if abs(call - post) <= size]:
            free.remove(near[0])
    assert (window(truth, called, size)[1] or 0) * truth.sum() == pytest.approx(
        called.sum() - len(free)
    )
    assert coverage(truth, called) == coverage(called, truth)[::-1]


def test_no_match_crosses_from_one_timeline_to_the_next():
    y, called = np.array([0, 1, 0, 0]), np.array([0, 0, 1, 0])
    apart, joined = (
        OverTimelines.of("window_1", ["o", "is"], y, called, np.array(own))
        for own in ([0, 0, 2, 2], [0, 0, 0, 0])
    )
    assert (apart.per_class["is"], joined.per_class["is"]) == ((0, 0), (1, 1))


def test_a_timeline_is_in_order_and_its_blocks_read_only_its_own_past(tmp_path, model):
    posts = timelines()
    shuffled = [*random.Random(0).sample(posts, len(posts)), {"id": "x", "text": "a", "label": "O"}]
    found = setup(tmp_path, shuffled, "moments-auto")
    assert "1 labelled posts have no author" in " ".join(found.notes)
    examples = encoded(found.study, model).examples
    assert examples.last("id")[:7] == [*(f"0-0-{n}" for n in range(6)), "0-1-0"]
    scores = examples.post_scores
    np.testing.assert_allclose(
        Difference().extract(examples)[5:7], [scores[5] - scores[4], [0] * 35]
    )
    assert np.isnan(Earlier().extract(examples)[6]).all()
    assert Turns().extract(examples)[[6, 7, 8]].sum(axis=1) == pytest.approx([0, 1, 2])
    for block in (Difference(), Earlier(of="embedding"), Turns(), Anomaly()):
        np.testing.assert_array_equal(block.extract(examples[8:11]), block.extract(examples)[8:11])


def test_a_forecaster_learns_a_rhythm_and_errs_where_it_breaks():
    high, low = np.linspace(0, 1, 35, dtype="f4"), np.linspace(1, 0, 35, dtype="f4")
    usual = np.array([[high, low, high], [low, high, low]] * 100)
    block = Anomaly(posts=2, rate=0.01, hidden=16, scale="none").fit(usual)
    expected, broken = block.transform(np.array([[high, low, high], [high, low, low]])).mean(axis=1)
    assert expected < 0.05 and broken > 0.4


def test_labels_by_author_choose_the_level(tmp_path):
    labels = write(tmp_path / "labels.csv", as_csv(list({
        post["author"]: {"author": post["author"], "label": post["label"]} for post in authors()
    }.values())))  # fmt: skip
    posts = [saved(tmp_path, [post | {"label": None} for post in authors()])]
    for names, name in (([], "author-auto"), (["auto"], "auto")):
        found = prepare(posts, names, labels=LabelOptions([str(labels)]))
        assert (found.recipes[0].name, found.recipes[0].level) == (name, "author")
        assert len(found.study.y) == 45
    mixed = prepare([saved(tmp_path, timelines())], ["tfidf", "moments-lr"])
    assert [recipe.level for recipe in mixed.recipes] == ["timeline", "timeline"]
    with pytest.raises(UsageError, match="no examples in common"):
        prepare(posts, ["author-auto", "moments-lr"])
    with pytest.raises(UsageError, match="labels by author, but the recipe is for timelines"):
        prepare(posts, ["moments-lr"], labels=LabelOptions([str(labels)]))


def test_authors_labelled_in_their_own_file_need_no_recipe(tmp_path):
    rows = [{"id": f"u{n}", "label": n % 2, "tweets": [{"id": n, "text": "hi"}]} for n in range(12)]
    found = prepare([str(write(tmp_path / "own.jsonl", json_lines(rows)))], [], ReadOptions())
    assert (found.recipes[0].name, found.study.levels) == ("author-auto", ["0", "1"])


def test_the_look_back_ends_at_each_authors_last_post_and_moments_narrow_only_training(tmp_path):
    posts = [
        post | {"created_at": None} if post["author"] == "writer0-1" else post
        for post in timelines(12)
    ]
    posts = [post | {"label": "O"} if post["author"] == "writer0-0" else post for post in posts]
    rows = [{"author": f"writer0-{n}", "label": n % 2} for n in range(12)]
    labels = [write(tmp_path / "labels.csv", as_csv(rows))]
    changes = ["moments_only=true", "features.words.min_examples=1"]
    found = setup(tmp_path, posts, "tfidf", labels, days=2, changes=changes)
    examples, [recipe] = found.study.examples, found.recipes
    assert examples.narrowed(2, False).sizes[:3].tolist() == [3, 6, 3]
    assert examples.narrowed(2, False).each("id")[0] == ["0-0-3", "0-0-4", "0-0-5"]
    first, *others = examples.narrowed(None, True).each("label")
    assert first == ["o"] * 6 and all("o" not in own or own == first for own in others)

    extracts = Extracts(examples)
    pipeline = Pipeline(recipe).fit(extracts, found.study.training_rows(), 0)
    assert list(extracts.known) == [View(recipe.features["words"], 2, True).extraction]
    pipeline.predict_log_proba(extracts)
    assert list(extracts.known)[1:] == [View(recipe.features["words"], 2).extraction]


def test_the_blocks_of_authors(tmp_path, model):
    own = [("I like my cat. We all do!", "a"), ("They hate you", "b"), ("I cry", "a")]
    posts = [
        {
            "id": n,
            "author": "aaa",
            "text": text,
            "timeline": timeline,
            "position": 0,
            "label": "red",
        }
        for n, (text, timeline) in enumerate(own)
    ]
    examples = encoded(setup(tmp_path, posts + authors(), "author-auto").study, model).examples
    assert Syntax().extract(examples)[0] * 3 == pytest.approx([12, 4, 3, 1, 1, 0, 0, 1])
    ranges = Bandwidth().extract(examples)
    np.testing.assert_allclose(ranges[0], np.ptp(examples[:1].post_scores, axis=0))
    assert not ranges[examples.sizes == 1].any()
    assert Sequence().extract(examples)[0][:, 0].tolist() == [0, 0, 1]


def test_terms_can_be_stemmed_thinned_and_chosen_by_level(tmp_path):
    texts = ["the #cats are running", "a cat runs"]
    posts = [{"id": n, "author": f"a{n}", "text": t, "label": "red"} for n, t in enumerate(texts)]
    study = setup(tmp_path, posts + authors(), "author-counts").study
    first, second = Ngrams(stop_words=False, stem=True).extract(study.examples[:2])
    assert first.indices.tolist() == second.indices.tolist() and first.nnz == 2
    x = (block := Ngrams(per_class=2)).extract(study.examples)
    assert 4 <= block.fit(x, study.y).transform(x).shape[1] - 1 <= 6


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_a_saved_forest_says_what_scikit_learn_does(kind):
    rng = np.random.default_rng(0)
    x = sparse.random(600, 12, 0.4, "csr", "f4", rng)
    sample = Sample(x[:300], rng.integers(3, size=300), np.ones(300))
    ours = Forest(extra=kind is ExtraTreesClassifier, trees=20).fit(sample, 5, Context())
    theirs = kind(20, random_state=5).fit(sample.x, sample.y, sample.weights).predict_proba(x)
    smoothed = np.exp(ours.predict_log_proba(x))
    np.testing.assert_allclose(smoothed * (1 + 3 / 40) - 1 / 40, theirs, atol=1e-6)


def test_an_authors_timelines_combine():
    logs = np.log([[0.8, 0.1, 0.1], [0.7, 0.2, 0.1], [0.3, 0.3, 0.4]])
    ways = [replace(Gru(), combine=way) for way in ("highest", "mean", "vote")]
    np.testing.assert_allclose(
        np.exp([each._combined(logs) for each in ways]),
        [[0.3, 0.3, 0.4], [0.6, 0.2, 0.2], [0.75, 0.15, 0.1]],
    )
