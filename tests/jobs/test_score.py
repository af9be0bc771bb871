"""The job in this process, on real Ray with the real encoder."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from harken.corpus.errors import JobError
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import full_text
from harken.corpus.store.store import Store
from harken.featurize.encoder.description import read_description
from harken.featurize.scores import NAMES
from harken.jobs.export import export
from harken.jobs.runtime.resources import Placement, PoolSize
from harken.jobs.runtime.session import Session
from harken.jobs.score import score
from harken.jobs.scoring.encode import score_posts
from harken.jobs.scoring.known_files import KnownFiles
from harken.jobs.status import status
from tests.corpus.store.nights import Nights
from tests.helpers import FORUM, exported, json_lines, write


def counts(summary):
    assert summary.read == summary.scored + summary.unchanged + summary.skipped + summary.rejected
    return summary.scored, summary.unchanged, summary.skipped, summary.rejected


def test_night_after_night(model, tmp_path):
    store = str(tmp_path / "store")
    assert counts(score([FORUM], store)) == (32, 0, 1, 0)
    assert counts(score([FORUM], store)) == (0, 32, 1, 0)
    rows = [
        {"id": 102, "text": "I have changed my mind, and I am furious."},
        {"id": 103, "text": "A baker! You will be very popular here.", "votes": 3},
        {"id": 104, "author": "a stranger", "text": "From another forum"},
        {"id": 900, "text": "A new post."},
    ]
    tonight = write(tmp_path / "tonight.jsonl", json_lines(rows) + "{broken\n")
    summary = score([str(tonight), FORUM], store)
    assert (counts(summary), summary.updated) == ((2, 33, 1, 2), 1)
    state = status(store, with_rejects=True)
    assert (state.posts, state.runs, state.last_run.run) == (33, 3, summary.run)
    assert sorted(reject.line for reject in state.rejects) == [3, 5]

    export(store, str(tmp_path / "out.parquet"), with_text=True)
    table = pd.read_parquet(tmp_path / "out.parquet").fillna({"title": ""}).set_index("id")
    features = model(list(map(full_text, table.title, table.text)))
    np.testing.assert_allclose(table[list(NAMES)], features.mean(features.scores), atol=0.02)
    assert table.text["102"] == rows[0]["text"]


@pytest.mark.parametrize("actors", [None, 2])
def test_a_run_that_is_overtaken_plans_again_and_doubles_nothing(
    ray, tmp_path, monkeypatch, actors
):
    """A pool has every core, and is still at work, when the second plan needs another."""
    store, append, theirs = str(tmp_path / "store"), Store.append, []

    def overtaken(self, rows):
        if not theirs:
            theirs.append(len(rows))
            append(Store.open(store), rows)
        append(self, rows)

    monkeypatch.setattr(Store, "append", overtaken)
    summary = score([FORUM], store, commit_seconds=0, placement=Placement(actors=actors))
    [first] = theirs
    assert (0 < first < 32) if actors else (first == 32)
    assert counts(summary) == (32 - first, first, 1, 0)
    assert Store.open(store).rows == 32


def test_the_pool_gives_what_a_few_posts_get_without_ray(ray, tmp_path, monkeypatch):
    def scores(name, placement=None):
        score([FORUM], str(tmp_path / name), placement=placement)
        return exported(tmp_path / name)[list(NAMES)]

    with monkeypatch.context() as without:
        without.setattr(Session, "ray", lambda _: pytest.fail("A few posts need no Ray."))
        here = scores("here")
    # As for a GPU, the posts are tokenised in a stage of their own.
    monkeypatch.setattr(PoolSize, "of", lambda *_, **__: PoolSize(0, 1, 1, 1, 2000, helpers=2))
    np.testing.assert_allclose(scores("actors", Placement(actors=1)), here, atol=0.02)


def test_a_failure_in_an_actor_quotes_no_post(ray, tmp_path):
    class Faulty:
        splitter = None

        def to(self, device):
            return self

        def __call__(self, texts):
            raise ValueError(texts[0])

    posts = Nights(tmp_path).plan([{"text": "a private matter"}]).unscored
    with Session() as session, pytest.raises(JobError, match="ValueError") as error:
        list(score_posts(posts, SimpleNamespace(model=Faulty()), session))
    assert "private matter" not in str(error.getrepr(style="native"))


def test_posts_that_crash_or_fail_the_encoder_are_rejected_and_no_other(ray, tmp_path, monkeypatch):
    from harken.featurize.encodings import Encodings

    class Brittle:
        description, splitter = read_description("default")[0], None

        def to(self, device):
            return self

        def __call__(self, texts):
            if "fatal" in texts:
                os._exit(1)
            if "awkward" in texts:
                raise ValueError
            ones = np.ones((len(texts), 35), "f4")
            return Encodings(ones[:, 0].astype(int), ones[:, :3].astype("i4"), ones, ones)

    store, texts = str(tmp_path / "store"), ["a", "fatal", "awkward", *"bcdefghijklm"]
    score([str(write(tmp_path / "none.jsonl", json_lines([{"text": ""}])))], store, models=["none"])
    monkeypatch.setattr("harken.jobs.scoring.affect_choice._loaded", lambda _: Brittle())
    posts = [str(write(tmp_path / "posts.jsonl", json_lines({"text": text} for text in texts)))]
    summary = score(posts, store)
    assert counts(summary) == (13, 0, 0, 2) and Store.open(store).rows == 13
    reasons = {reject.line: reject.reason for reject in summary.rejects}
    assert reasons == {2: "it crashed the encoder twice", 3: "the encoder fails on it"}
    assert KnownFiles.of(Store.open(store), expand(posts), ReadOptions(), False).tallies == {}
