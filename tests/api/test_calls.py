import os
import subprocess
import sys
import threading

import pytest

import harken
from harken.api.calls import QUIET, api_call
from tests import labelled
from tests.helpers import FORUM, write

SCRIPT = """
import os, signal, sys, warnings
loaded = set(sys.modules)
import harken
added = {name.partition(".")[0] for name in sys.modules.keys() - loaded}
assert added - sys.stdlib_module_names == {"harken"}, added

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return dict(os.environ), os.umask(0o022), os.getcwd(), handlers, sorted(os.listdir())

os.umask(0o022)
before = state()
warnings.simplefilter("ignore", harken.HarkenWarning)
posts = harken.read(sys.argv[1])
harken.predict(posts)
harken.embed(posts)
harken.train(harken.read("posts.jsonl"), folds=3).predict(posts)
assert state() == before
assert "ray" not in sys.modules

from harken.jobs.scoring.affect_choice import _loaded
assert _loaded.cache_info().misses == 1
"""


def test_calls_import_no_ray_print_nothing_and_leave_the_process_as_it_was(tmp_path):
    labelled.saved(tmp_path, labelled.forum(45))
    write(tmp_path / "models.py", "raise SystemExit('not this one')")
    script = [sys.executable, write(tmp_path / "study.py", SCRIPT), FORUM]
    env = {name: value for name, value in os.environ.items() if name not in QUIET}
    done = subprocess.run(script, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_environment_is_put_back_after_an_error(monkeypatch):
    monkeypatch.setenv("CHANGED", "1")
    monkeypatch.setenv("DROPPED", "1")
    before = dict(os.environ)
    with pytest.raises(harken.UsageError, match="`store`"), api_call():
        os.environ.update(ADDED="1", CHANGED="2")
        del os.environ["DROPPED"]
        raise harken.UsageError("Give --store a folder.")
    assert dict(os.environ) == before


def test_files_stay_private_until_the_last_of_two_overlapping_calls_ends(tmp_path):
    started, first_ended = threading.Event(), threading.Event()

    def second():
        with api_call(writes=True):
            started.set()
            first_ended.wait()
            (tmp_path / "late").touch()

    earlier = os.umask(0o022)
    try:
        thread = threading.Thread(target=second)
        with api_call(writes=True):
            thread.start()
            started.wait()
        first_ended.set()
        thread.join()
        with api_call():
            (tmp_path / "mine").touch()
    finally:
        os.umask(earlier)
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("late", "mine")] == [0o600, 0o644]
