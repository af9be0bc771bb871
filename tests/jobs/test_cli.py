"""A wrong call gives one message, status 2, and no change."""

import os
import subprocess
import sys

import pytest

from tests.helpers import FORUM, harken, write


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", FORUM, "absent.csv"], "Found no file at absent.csv"),
        (["score", FORUM, "--column", "text=Body"], "no column Body"),
        (["score", FORUM, "--column", "txet=text"], "no field txet"),
        (["score", FORUM, "--since", "Tuesday"], "--since Tuesday is not a time"),
        (["score", FORUM, "--sample", "100"], "share of posts"),
        (["score", FORUM, "--affect", "papers"], "default, paper or a TOML file"),
        (["score", FORUM, "--affect", "own.toml"], "Cannot download the model no/such"),
        (["score", FORUM, "cut.json"], "cut.json is cut off"),
        (["status"], "no store at store"),
        (["export", "--out", "out.csv"], "no store at store"),
    ],
)
def test_refusal(model, tmp_path, arguments, message):
    own = '[tweet]\nmodel = "no/such"\nlabels = ["joy"]\nactivation = "sigmoid"'
    files = {write(tmp_path / "cut.json", '[{"text": "a"},'), write(tmp_path / "own.toml", own)}
    done = harken(
        *arguments, "--store", "store", cwd=tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"}
    )
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
    assert set(tmp_path.iterdir()) == files


def test_help_imports_nothing_heavy():
    code = "import sys, harken.jobs.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert {"typer"} == {"typer", "ray", "torch", "pyarrow", "numpy"} & set(loaded.split())
    assert "--column" in harken("score", "--help").stdout
