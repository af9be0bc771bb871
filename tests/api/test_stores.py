import json
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import harken
from tests.helpers import FORUM, write
from tests.helpers import harken as command

SCRIPT = """
import json, os, signal, sys
import ray
import harken, models

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return dict(os.environ), os.umask(0o022), os.getcwd(), handlers

os.umask(0o022)
before = state()
posts = harken.read(sys.argv[1], source="forum").assign(mine=models.Mine())
summary = harken.score(posts, store="store", actors=1)
assert state() == before and not ray.is_initialized()
print(json.dumps(summary.scored))
"""


def test_a_script_that_imported_ray_scores_beside_its_own_modules(tmp_path):
    write(tmp_path / "models.py", "class Mine: ...")
    write(tmp_path / "jobs.py", "raise SystemExit('not this one')")
    script = [sys.executable, write(tmp_path / "study.py", SCRIPT), FORUM]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == 32
    store = tmp_path / "store"
    assert {path.stat().st_mode & 0o077 for path in [store, *store.rglob("*")]} == {0}
    assert set(harken.export(store)["source"]) == {"forum"}


def test_the_api_and_the_command_give_the_same_numbers(forum, tmp_path):
    store, out = tmp_path / "store", tmp_path / "out.parquet"
    assert command("score", FORUM, "--store", store).returncode == 0
    assert command("export", "--store", store, "--out", out, "--with-text").returncode == 0
    written = pd.read_parquet(out).set_index("id").sort_index()
    exported = harken.export(store, with_text=True).set_index("id").sort_index()
    assert_frame_equal(exported, written, check_exact=True)

    rows = harken.predict(forum.astype({"id": str}).set_index("id")).dropna()
    assert_frame_equal(rows, written[list(rows)], atol=1e-4)

    late = pd.DataFrame({"id": [1], "text": ["Hello"], "created_at": ["soon"]})
    with pytest.warns(harken.HarkenWarning, match="DataFrame 2:0: created_at is not a time"):
        summary = harken.score([harken.read(FORUM), late], store=store)
    assert (summary.scored, summary.unchanged, summary.rejected) == (0, 32, 1)

    assert len(harken.export(store, unit="author")) == written["author"].nunique()
    with pytest.raises(harken.UsageError, match="Export posts with_text=True"):
        harken.export(store, unit="author", with_text=True)


def test_a_job_s_errors_come_back_with_arguments(tmp_path):
    write(tmp_path / "notes.txt", "Mine")
    with pytest.raises(harken.UsageError, match="Give `store` a new"):
        harken.score(FORUM, store=tmp_path)
    with pytest.raises(harken.UsageError, match=r"harken\.score\(\) makes one"):
        harken.export(tmp_path / "none")


def test_a_job_runs_on_the_caller_s_ray_and_leaves_it_running(ray, forum, tmp_path):
    import ray as callers_ray
    from ray._private.state import actors

    earlier = len(actors())
    assert harken.score(forum, store=tmp_path / "store", actors=1).scored == 32
    assert callers_ray.is_initialized()
    assert len(actors()) > earlier
