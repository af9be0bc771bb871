"""`harken submit`, on a head without CPUs, worker nodes with logical GPUs, and an S3 server."""

import http.server
import itertools
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

from harken.corpus.store.store import Store
from harken.featurize.scores import NAMES
from harken.jobs.score import score
from harken.models.saving.saved import SavedModel
from tests import checkpoints
from tests.cluster.nodes import cluster
from tests.cluster.s3 import WEED
from tests.helpers import FORUM, HARKEN, exported, harken, json_lines, until, write
from tests.labelled import forum, topics
from tests.models.saving.test_saved import assert_no_kill_loses_a_model

pytestmark = pytest.mark.skipif(not WEED, reason="It needs SeaweedFS: make s3")


@pytest.fixture(scope="module")
def nodes(s3, model):
    with cluster(s3.env, num_cpus=0, resources={"harken_max_gpus": 1}) as own:
        own.add(num_cpus=2)
        yield own


def summary(run, status=0):
    assert run.returncode == status, run.stderr
    return json.loads(run.stdout)


def test_a_pool_waits_for_a_gpu_outlives_its_node_and_scores_as_one_machine_does(
    ray, nodes, s3, tmp_path
):
    # Long enough that even a fast machine has work left when the node goes.
    lines = json_lines(
        post | {"text": f"{post['text']} {'It rained. ' * 24}"} for post in forum(600)
    )
    store, posts = f"{s3.url}/store", s3.put("exports/1.jsonl", lines + "{broken\n")
    arguments = f"{s3.url}/exports", "--store", store, "--commit-seconds", 0, "--json"
    job = nodes.start("score", *arguments, "--gpus-per-actor", 0.5, "--actors", 2)
    until(lambda: len(nodes.actors("PENDING_CREATION")) == 2)
    first = nodes.add(num_cpus=0, num_gpus=1)
    until(lambda: Store.open(store).rows)
    placed = [(a["node_id"], a["required_resources"]["GPU"]) for a in nodes.actors("ALIVE")]
    nodes.lose(first)
    assert set(placed) == {(first, 0.5)} and Store.open(store).rows < 600
    second = nodes.add(num_cpus=0, num_gpus=1)
    out, err = job.communicate()
    assert job.returncode == 3, err
    assert (json.loads(out)["scored"], Store.open(store).rows) == (600, 600)
    assert f"on node {second[:8]}, with 0.5 of a GPU that its torch cannot use" in err

    score([posts], alone := str(tmp_path / "store"))
    theirs, ours = exported(store), exported(alone)
    assert list(theirs.index) == list(ours.index)
    np.testing.assert_allclose(theirs[[*NAMES, "risk"]], ours[[*NAMES, "risk"]], atol=0.02)
    again = summary(nodes.submit("score", *arguments, "--max-rejected", 1))
    assert (again["unchanged"], again["files_not_read"]) == (600, 1)


def test_a_transformer_trains_on_a_gpu_node_with_its_checkpoints_in_object_storage(
    nodes, s3, tmp_path
):
    if not any("GPU" in each["resources_total"] for each in alive(nodes)):
        nodes.add(num_cpus=0, num_gpus=1)
    checkpoints.bert(tmp_path / "tiny")
    posts, out = s3.put("labelled.jsonl", json_lines(forum(60))), f"{s3.url}/finetuned"
    recipe = "--recipe", "finetune", "--backbone", "tiny", "--set", "transformer.epochs=1"
    arguments = posts, "--out", out, *recipe, "--checkpoints", f"{s3.url}/fits", "--json"
    run = nodes.submit("train", *arguments, cwd=tmp_path)
    trained = summary(run)
    assert "cannot use its GPU" in run.stderr
    assert SavedModel.read(out).fingerprint == trained["model"]
    assert any("checkpoint_" in path for path in s3.listing("fits"))


def test_workers_share_xgboost_while_the_first_fits_lightgbm_alone(nodes, s3):
    import xgboost

    posts, out = s3.put("boosted.jsonl", json_lines(forum(90))), f"{s3.url}/boosted"
    recipe = "--recipe", "depression-boost", "--folds", 2, "--workers", 2
    changes = "--set", "estimator.resample=[]", "--set", "features.embedding=false"
    trained = summary(nodes.submit("train", posts, "--out", out, *recipe, *changes, "--json"))
    assert not any("one worker" in note for note in trained["notes"])
    boosters = SavedModel.read(out).model.pipeline.estimator.members
    # Both kinds of tree count all the rows.
    assert boosters["lightgbm"].txt_.partition(b"internal_count=")[2].split()[0] == b"90"
    trees = xgboost.Booster(model_file=bytearray(boosters["xgboost"].ubj_)).trees_to_dataframe()
    assert trees.Cover[0] == pytest.approx(90 * 4 / 9, rel=0.1)


def test_a_kill_loses_no_model_in_object_storage(s3, released, monkeypatch):
    folders = (f"{s3.url}/killed-{number}" for number in itertools.count())
    assert_no_kill_loses_a_model(released, "moments", "tfidf", folders, monkeypatch)


def alive(nodes):
    found = nodes.get("v0/nodes")["data"]["result"]["result"]
    return [each for each in found if each["state"] == "ALIVE"]


@pytest.mark.parametrize("verb", ["tune", "self-train"])
def test_the_other_verbs_that_learn(nodes, s3, verb):
    posts, out = s3.put("few.jsonl", json_lines(topics(45, 0))), f"{s3.url}/{verb}"
    pool = s3.put("pool.jsonl", json_lines(post | {"label": None} for post in topics(300, 1)))
    own = ("--trials", 2) if verb == "tune" else ("--unlabeled", pool, "--rounds", 1)
    arguments = posts, "--out", out, "--recipe", "tfidf", "--folds", 3, *own
    learned = summary(nodes.submit(verb, *arguments, options=["--json"]))
    assert SavedModel.read(out).fingerprint == learned["model"] and learned["macro_f1"] > 0.5


def test_a_job_can_be_left_and_its_listing_shows_no_argument_or_credential(nodes, s3, tmp_path):
    posts = write(tmp_path / "a $(name).jsonl", json_lines([{"text": "Hello"}]))
    run = nodes.submit("inspect", posts.name, options=["--detach"], cwd=tmp_path)
    job = run.stdout.strip()
    until(lambda: nodes.get(f"jobs/{job}")["status"] == "SUCCEEDED")
    assert run.returncode == 0 and "1 posts" in nodes.get(f"jobs/{job}/logs")["logs"]
    listing = json.dumps(nodes.get("jobs/"))
    for secret in ("$(name)", s3.env["AWS_SECRET_ACCESS_KEY"], nodes.env["RAY_AUTH_TOKEN"]):
        assert secret not in listing
    assert list(tmp_path.iterdir()) == [posts]


def test_a_scheduler_that_stops_submit_stops_the_job(nodes, tmp_path):
    job = nodes.start("score", FORUM, "--store", tmp_path / "store")
    name = job.stderr.readline().split()[1].rstrip(".")
    until(lambda: nodes.get(f"jobs/{name}")["status"] == "RUNNING")
    job.send_signal(signal.SIGTERM)
    job.communicate()
    until(lambda: nodes.get(f"jobs/{name}")["status"] == "STOPPED")
    assert job.returncode == 130


def test_rays_own_command_runs_the_installed_harken(nodes, tmp_path):
    command = [Path(HARKEN).with_name("ray"), "job", "submit", "--address", nodes.address, "--"]
    arguments = ["harken", "score", FORUM, "--store", tmp_path / "store", "--model", "none"]
    subprocess.run([*command, *arguments], env=nodes.env, check=True, capture_output=True)
    assert Store.open(str(tmp_path / "store")).rows == 32


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", FORUM, "--store", "store", "--actors", 2], "room for 1 on the GPUs"),
        (["inspect", "s3://posts/missing"], "Found no file"),
        (["inspect", "s3://key:sec/ret@posts/exports"], "holds a credential"),
        (["score", FORUM], "Missing option '--store'"),
        (["rescore"], "not a command"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(nodes, tmp_path, arguments, message):
    run = nodes.submit(*arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in run.stderr


def test_the_same_command_runs_night_after_night(nodes):
    first, second = (nodes.submit("recipes", "tfidf") for _ in range(2))
    assert first.stdout == second.stdout == harken("recipes", "tfidf").stdout != ""


def test_a_wrong_token_is_named(nodes):
    run = nodes.submit("recipes", env=nodes.env | {"RAY_AUTH_TOKEN": "another"})
    assert run.returncode == 2 and "RAY_AUTH_TOKEN" in run.stderr


def test_another_version_of_ray_is_refused():
    class Older(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"ray_version": "2.50.0"}')

    with http.server.HTTPServer(("127.0.0.1", 0), Older) as server:
        threading.Thread(target=server.serve_forever).start()
        env = os.environ | {"RAY_AUTH_TOKEN": "any", "no_proxy": "127.0.0.1"}
        address = f"http://127.0.0.1:{server.server_port}"
        run = harken("submit", "--address", address, "--", "recipes", env=env)
        server.shutdown()
    assert run.returncode == 2 and "runs Ray 2.50.0" in run.stderr
