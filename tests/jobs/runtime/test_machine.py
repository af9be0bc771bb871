"""What a job makes of its machine: signals, temporary folders, cores and GPUs."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from harken.corpus import VERSION
from harken.jobs.runtime import gpus
from tests.helpers import FORUM, HARKEN, harken

ENDLESS = "FROM range(1000000000000000) AS t(i)"
QUERIES = {
    "rows": f"db.execute('SELECT sum(hash(i)) {ENDLESS}').fetchall()",
    "first batch": f"list(db.sql('SELECT sum(hash(i)) {ENDLESS}').to_arrow_reader(9))",
    "later batch": f"list(db.sql('SELECT i {ENDLESS} WHERE i < 1e6 OR hash(i) = 7').arrow(1000))",
}
# The signal comes once DuckDB has used some processor time, which only its query can have done.
INTERRUPTED = """
import os, threading, time
from harken.corpus.io.database import database
from harken.jobs.cli import app, main

def interrupt(start):
    while time.process_time() < start + 0.5:
        time.sleep(0.05)
    os.kill(os.getpid(), {number})

@app.command()
def query():
    with database() as db:
        threading.Thread(target=interrupt, args=[time.process_time()]).start()
        {query}

main()
"""
SPILLING = """
from harken.corpus.io.database import database
with database() as db:
    db.execute("SET memory_limit = '40MB'; SET threads = 1")
    list(db.sql("SELECT md5(i::TEXT) FROM range(5000000) AS t(i) ORDER BY 1").to_arrow_reader(9999))
"""
WRITING = """
from harken.corpus.io.scratch import scratch
with scratch() as folder:
    (folder / "posts").write_bytes(bytes(9_000_000))
"""


@pytest.mark.parametrize(
    ("query", "number"),
    [("rows", signal.SIGINT), ("first batch", signal.SIGTERM), ("later batch", signal.SIGINT)],
)
def test_a_signal_stops_an_endless_query_quietly(tmp_path, query, number):
    code = INTERRUPTED.format(query=QUERIES[query], number=int(number))
    done = subprocess.run(
        [sys.executable, "-c", code, "query"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr.strip()) == (130, "")
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def on_small_disk(tmp_path):
    """Run a command whose variable names a disk of that size, which only the command sees."""

    def run(variable, size, *command):
        mount = f'mount -t tmpfs -o size={size} none "${variable}" && exec "$@"'
        return subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh", *command],
            env=os.environ | {variable: str(tmp_path / "disk")},
            capture_output=True,
            text=True,
        )

    (tmp_path / "disk").mkdir()
    if sys.platform != "linux" or run("TMPDIR", "4k", "true").returncode:
        pytest.skip("It needs to mount a disk in a namespace of its own.")
    return run


@pytest.mark.parametrize("variable", ["TMPDIR", "RAY_TMPDIR"])
def test_a_full_temporary_folder_is_named_before_any_work(on_small_disk, tmp_path, variable):
    done = on_small_disk(variable, "4k", HARKEN, "score", FORUM, "--store", tmp_path / "store")
    [message] = done.stderr.splitlines()
    assert f"{tmp_path / 'disk'} is full" in message and f"set {variable} " in message
    assert done.returncode == 1 and not (tmp_path / "store").exists()


@pytest.mark.parametrize("code", [WRITING, SPILLING], ids=["a file", "a query"])
def test_a_temporary_folder_that_fills_up_is_named(on_small_disk, tmp_path, code):
    done = on_small_disk("TMPDIR", "4m", sys.executable, "-c", code)
    assert f"{tmp_path / 'disk'} is full" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("variable", "name", "cause"),
    [
        ("RAY_TMPDIR", "", "too long for Ray's sockets"),
        ("RAY_TMPDIR", "absent", "No such file"),
        ("TMPDIR", "absent", "No such file"),
        ("TMPDIR", "x" * 300, "too long"),
    ],
)
def test_a_temporary_folder_that_cannot_work_is_refused(tmp_path, variable, name, cause):
    # In a process of its own, since a Ray that is already running needs no folder.
    code = "from harken.jobs.runtime.session import Session; Session().__enter__()"
    env = os.environ | {variable: str(tmp_path / name)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert re.search(f"UsageError: .*{tmp_path}.*{cause}.* {variable} ", done.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has CPU affinity.")
def test_a_job_counts_only_the_cores_that_it_may_run_on():
    code = """
import json, os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from harken.corpus.io.database import count_of, database
from harken.jobs import inspect as inspection
from harken.jobs.runtime.session import Session
with Session() as session, database() as db:
    counts = [session.ray().capacity().cpus, count_of(db, "SELECT current_setting('threads')")]
print(json.dumps([*counts, inspection._estimate(1, 1_360_000).seconds]))
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert json.loads(done.stdout) == [1, 1, 100]


@pytest.fixture
def listed_gpus(monkeypatch):
    """Have torch count GPUs that no kernel runs on, as it does under an old driver."""

    def pretend(*names):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(names))
        monkeypatch.setattr("torch.cuda.device_count", lambda: len(names))

    gpus.hide_unusable_gpus.cache_clear()
    yield pretend
    gpus.hide_unusable_gpus.cache_clear()


def test_gpus_that_run_no_kernel_are_hidden_and_the_job_says_so(listed_gpus, capsys):
    listed_gpus("98", "99")
    assert gpus.hide_unusable_gpus() == 0
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
    said = capsys.readouterr().err
    assert "GPU 99 cannot be used" in said and "runs on the CPUs" in said and "crashed" not in said


def test_the_gpus_that_work_are_kept(listed_gpus, monkeypatch):
    listed_gpus("3", "5", "7")
    monkeypatch.setattr(
        gpus, "in_subprocess", lambda _: ["no kernel image is available", None, None]
    )
    assert gpus.hide_unusable_gpus() == 2
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "5,7"


def test_a_machine_without_gpus_starts_no_process_and_says_nothing(
    listed_gpus, monkeypatch, capsys
):
    listed_gpus()
    monkeypatch.delattr(gpus, "in_subprocess")
    assert (gpus.hide_unusable_gpus(), capsys.readouterr().err) == (0, "")


def test_the_version_is_printed():
    done = harken("--version")
    assert (done.returncode, done.stdout) == (0, f"harken {VERSION}\n")
