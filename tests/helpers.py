"""Writing inputs, reading them, and running the command. All posts here are model-written."""

import csv
import io
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

from harken.corpus.batch import Tally
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.reader import Reader
from harken.jobs.export import export

ROOT = Path(__file__).parent.parent
FORUM = str(ROOT / "examples/forum.csv")
HARKEN = str(Path(sys.executable).with_name("harken"))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@dataclass
class Result:
    posts: list
    skips: dict
    rejects: list
    notes: list

    def __getitem__(self, field):
        return [(post | post["metadata"])[field] for post in self.posts]

    @property
    def rejected_lines(self):
        return sorted(reject.line for reject in self.rejects)


def read(*paths, **options):
    reader, tally = Reader(ReadOptions(**options)), Tally()
    batches = list(reader.read(expand([str(path) for path in paths])))
    for batch in batches:
        tally.add(batch)
    return Result(
        [post for batch in batches for post in batch.posts.to_pylist()],
        dict(tally.skips),
        [reject for batch in batches for reject in batch.rejected],
        reader.remarks(),
    )


def exported(store):
    with tempfile.TemporaryDirectory() as folder:
        export(str(store), out := f"{folder}/out.parquet")
        return pd.read_parquet(out).set_index("id").sort_index()


def harken(*arguments, **settings):
    command = [HARKEN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **settings)


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def cores_are_free():
    ray = sys.modules["ray"]
    return ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"]


def family(process):
    with suppress(psutil.Error):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
