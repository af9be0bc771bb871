"""The command as a user runs it: installed from a wheel, in their own folder, with its own Ray."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from harken.corpus.store.store import Store
from tests.helpers import HARKEN, ROOT, family, harken, is_running, json_lines, until, write

SECRET = "marmalade-confession"


@pytest.fixture
def private(tmp_path, model):
    """Settings under which any web request comes to a socket of ours, and the folder for Ray."""
    from huggingface_hub import constants

    with (
        socket.create_server(("127.0.0.1", 0)) as proxy,
        tempfile.TemporaryDirectory(dir="/tmp") as temp,
    ):
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        kept = {
            k: v
            for k, v in os.environ.items()
            if not k.upper().startswith(("RAY_", "GLOO_", "NO_"))
        }
        yield (
            Path(temp),
            kept
            | {
                "HOME": str(write(tmp_path / "home/.keep", "").parent),
                "HF_HUB_CACHE": constants.HF_HUB_CACHE,
                "TMPDIR": temp,
                "RAY_TMPDIR": temp,
                "http_proxy": address,
                "https_proxy": address,
            },
        )
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def install(folder):
    source = folder / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "demo", "build", "*.egg-info")
    )
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", folder / "site", source], check=True)
    return folder / "site"


def test_it_scores_privately_beside_the_users_own_modules(tmp_path, private):
    (temp, env), site, folder = private, install(tmp_path), tmp_path / "theirs"
    for name in ("models.py", "jobs/__init__.py", "corpus.py", "featurize.py"):
        write(folder / name, "raise SystemExit('the wrong module')")
    write(folder / "in.jsonl", json_lines([{"text": SECRET}]) + f'{{"text": "{SECRET}\n')
    process = subprocess.Popen(
        [site / "bin/harken", "score", "in.jsonl", "--store", "store", "--actors", "1", "--json"],
        cwd=folder,
        env=env | {"PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    addresses, modes, commands, logs = set(), set(), set(), {}
    while process.poll() is None:
        for member in family(process):
            with suppress(psutil.Error):
                commands.update(member.cmdline())
                for each in member.net_connections("tcp"):
                    addresses.update(end.ip for end in (each.laddr, each.raddr) if end)
        with suppress(OSError):
            modes.update(path.stat().st_mode & 0o777 for path in temp.glob("harken-*"))
            logs |= {path: path.read_bytes() for path in temp.glob("*/ray/session_2*/logs/**/*.*")}
        time.sleep(0.5)
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["scored"]) == (3, 1)
    assert all(line.startswith("Scoring: ") for line in err.splitlines())
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not any(command.endswith("dashboard/dashboard.py") for command in commands)
    assert logs and SECRET.encode() not in b"".join([out.encode(), *logs.values()])
    assert (modes, list(temp.glob("harken-*"))) == ({0o700}, [])
    assert not any(path.stat().st_mode & 0o077 for path in folder.glob("store/**/*"))
    assert not (tmp_path / "home/.ray").exists()


def test_a_killed_run_keeps_its_commits_and_the_next_does_the_rest(tmp_path, private):
    (temp, env), store = private, str(tmp_path / "store")
    posts = [
        {"id": i, "text": f"Day {i} in the garden. " + "It rained. " * 10} for i in range(1000)
    ]
    arguments = ["score", str(write(tmp_path / "in.jsonl", json_lines(posts))), "--store", store]
    in_a_pool = ["--commit-seconds", "0", "--actors", "1"]
    process = subprocess.Popen([HARKEN, *arguments, *in_a_pool], env=env)
    while process.poll() is None and not Path(store, f"posts/_delta_log/{1:020}.json").exists():
        time.sleep(0.05)
    members = family(process)
    process.kill()
    process.wait()
    until(lambda: not any(map(is_running, members)), seconds=45)
    kept = Store.open(store).rows
    summary = json.loads(harken(*arguments, "--json", env=env).stdout)
    assert 0 < kept < 1000
    assert (summary["unchanged"], summary["scored"]) == (kept, 1000 - kept)
    assert Store.open(store).rows == 1000
    assert not list(temp.glob("harken-*"))
