"""Break a run of `score` in one way after another, and check the store throughout.

It must run as root, to mount a small disk. The loss of a node is in `tests/cluster`.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import typer

from bench.common import HARKEN, table
from harken.corpus.store.store import Store
from harken.jobs.export import export
from tests.cluster.s3 import S3
from tests.helpers import family, is_running, json_lines, read, until, write


class Trial:
    """A store, a folder of exports, and a reader that never stops reading the store."""

    def __init__(self, folder: Path, texts: list[str]) -> None:
        self.folder, self.texts, self.store = folder, texts, str(folder / "store")
        self.posts, self.statuses, self.reads = 0, list[int](), 0
        self.outage = threading.Lock()

    def add(self, count: int) -> None:
        rows = ({"id": n, "text": self.texts[n]} for n in range(self.posts, self.posts + count))
        write(self.folder / f"exports/{self.posts}.jsonl", json_lines(rows))
        self.posts += count

    def start(self) -> psutil.Popen:
        command = [HARKEN, "score", self.folder / "exports", "--store", self.store, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return psutil.Popen([*command, "--commit-seconds", "1", "--actors", "2"], **pipes)

    def wait(self, run: psutil.Popen) -> int:
        """How many posts it says it scored."""
        out, err = run.communicate()
        assert "Traceback" not in err, err
        self.statuses.append(int(run.returncode))
        return json.loads(out)["scored"] if out else 0

    def stored(self) -> int:
        store = Store.find(self.store)
        ids = store.dataset("posts").to_table()["id"].to_pylist() if store else []
        assert len(ids) == len(set(ids)), "A post is there twice."
        return len(ids)

    @contextmanager
    def watched(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(0.5):
                with self.outage:
                    self.stored()
                self.reads += 1

        (reader := threading.Thread(target=watch)).start()
        try:
            yield
            assert reader.is_alive(), "The store could not be read."
        finally:
            stop.set()
            reader.join()

    def finish(self) -> None:
        if self.statuses[-1]:
            self.wait(self.start())
        export(self.store, out := str(self.folder / "out.parquet"))
        rows = pq.read_table(out)
        assert sorted(map(int, rows["id"].to_pylist())) == list(range(self.posts))
        assert (self.stored(), rows["risk"].null_count, self.statuses[-1]) == (self.posts, 0, 0)


def actor_killed(trial: Trial) -> str:
    trial.add(2000)
    run = trial.start()
    until(trial.stored)
    next(each for each in family(run) if "_Actor" in " ".join(each.cmdline())).kill()
    at = trial.stored()
    trial.wait(run)
    return f"At {at:,} posts"


def command_killed(trial: Trial) -> str:
    """Each night brings posts, and is cut off somewhere in the time that a whole one takes."""
    trial.add(400)
    start, rng, slowest = time.monotonic(), random.Random(0), 0.0
    trial.wait(trial.start())
    whole, trial.store = time.monotonic() - start, f"{trial.store}-killed"
    while trial.statuses.count(-9) < 10:
        trial.add(100)
        run = trial.start()
        time.sleep(rng.uniform(0, whole))
        members, start = family(run), time.monotonic()
        with suppress(psutil.NoSuchProcess):
            run.kill()
        trial.wait(run)
        until(lambda: not any(map(is_running, members)), seconds=60)  # noqa: B023
        slowest = max(slowest, time.monotonic() - start)
    return f"Its last process was gone within {slowest:.0f} s"


def disk_full(trial: Trial) -> str:
    def mount(options: str) -> None:
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)

    (disk := trial.folder / "disk").mkdir()
    mount("size=100m")
    try:
        trial.store = str(disk / "store")
        trial.add(10)
        trial.wait(trial.start())
        mount(f"remount,size={shutil.disk_usage(disk).used + 700_000}")
        trial.add(1500)
        trial.wait(trial.start())
        at = trial.stored()
        mount("remount,size=100m")
        trial.finish()
        with trial.outage:
            trial.store = shutil.copytree(trial.store, str(trial.folder / "copy"))
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    return f"At {at:,} posts"


def server_restarted(trial: Trial, s3: S3) -> str:
    trial.store = f"{s3.url}/restarted"
    trial.add(2000)
    run = trial.start()
    until(trial.stored)
    with trial.outage:
        at, start = trial.stored(), time.monotonic()
        s3.restart()
        seconds = time.monotonic() - start
    trial.wait(run)
    return f"At {at:,} posts, for {seconds:.0f} s"


def two_runs(trial: Trial, store: str | None = None) -> str:
    trial.store = store or trial.store
    trial.add(1000)
    scored = list(map(trial.wait, [trial.start(), trial.start()]))
    return "They scored {:,} and {:,}".format(*scored)


def rows(faults: dict[str, Callable[[Trial], str]], texts: list[str]) -> Iterator[list[str]]:
    for name, fault in faults.items():
        with tempfile.TemporaryDirectory() as folder:
            with (trial := Trial(Path(folder), texts)).watched():
                how = fault(trial)
                trial.finish()
            statuses = ", ".join(f"{n} × {code}" for code, n in Counter(trial.statuses).items())
            yield [name, how, statuses, f"{trial.posts:,}", f"{trial.reads:,}"]


def main(data: Path, only: str = "") -> None:
    texts = read(data / "threads/tweets.jsonl.zst")["text"]
    with tempfile.TemporaryDirectory() as folder, S3(folder) as s3:
        os.environ.update(s3.env)
        faults: dict[str, Callable[[Trial], str]] = {
            "An actor is killed": actor_killed,
            "The command is killed ten times": command_killed,
            "The store's disk fills": disk_full,
            "The S3 server is killed and restarted": lambda trial: server_restarted(trial, s3),
            "Two runs share a new folder": two_runs,
            "Two runs share a new S3 prefix": lambda trial: two_runs(trial, f"{s3.url}/shared"),
        }
        header = ["Fault", "What happened", "Exit statuses", "Posts, each there once", "Reads"]
        table(header, rows({name: f for name, f in faults.items() if only in name}, texts))


if __name__ == "__main__":
    typer.run(main)
