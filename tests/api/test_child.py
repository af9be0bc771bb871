import signal
import subprocess
import sys

import psutil
import pytest

import harken
from harken.api.child import in_child
from tests.helpers import is_running, until

CALLER = """
import os, pathlib, sys, time
from harken.api.child import in_child

def job():
    try:
        print(os.getpid(), file=sys.stderr, flush=True)
        time.sleep(300)
    finally:
        print("Committing", file=sys.stderr, flush=True)
        time.sleep(0.5)
        pathlib.Path("committed").touch()

try:
    in_child(job)
except KeyboardInterrupt:
    print("interrupted", pathlib.Path("committed").exists())
"""


def test_progress_reaches_sys_stderr_and_a_large_result_comes_back(capsys):
    words = "é" * 300_000

    def job():
        print("native chatter")
        print(words, file=sys.stderr)
        return words

    assert in_child(job) == words
    shown = capsys.readouterr()
    assert shown.out == ""
    assert words in shown.err


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (harken.UsageError("Wrong call."), harken.UsageError, "Wrong call."),
        (harken.JobError("It broke."), harken.JobError, "It broke."),
        (ValueError("a secret post"), harken.JobError, "Failed with builtins.ValueError"),
        (SystemExit(9), harken.JobError, "ended with status 9"),
    ],
)
def test_errors_come_back_without_post_text(error, kind, message, capsys):
    def job():
        raise error

    with pytest.raises(kind, match=message) as raised:
        in_child(job)
    assert "secret" not in str(raised.value) + capsys.readouterr().err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_job_cleans_up_and_ends_when_its_caller_is_stopped(stop, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", CALLER],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as caller:
        child = psutil.Process(int(caller.stderr.readline()))
        caller.send_signal(stop)
        printed, _ = caller.communicate(timeout=120)
    until(lambda: not is_running(child))
    assert (tmp_path / "committed").exists()
    assert printed == ("interrupted True\n" if stop == signal.SIGINT else "")
