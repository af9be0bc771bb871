import gzip
import json
import random

import pytest

from harken.jobs.inspect import inspect
from tests.helpers import harken, write


def test_it_shows_what_would_be_read(tmp_path):
    rows = "1,2024-03-01,Red,a\n2,2024-03-09,[bold]\x1b[2J,b\n3,,,[deleted]\n4,soon,,d\n"
    file = write(tmp_path / "in.csv", "Post ID,Date,Label,Body\n" + rows)
    done = harken("inspect", file, "--until", "2024-03-09", "--json")
    summary = json.loads(done.stdout)
    assert done.returncode == 3
    assert [summary[name] for name in ("read", "posts", "skipped", "rejected")] == [4, 2, 1, 1]
    assert summary["formats"][0]["columns"]["text"] == "Body"
    assert (summary["first"][:10], summary["last"][:10]) == ("2024-03-01", "2024-03-09")
    assert (summary["labels"]["red"], summary["rejects"][0]["line"]) == (1, 5)
    shown = harken("inspect", file).stdout
    assert "in.csv:5: Date is not a time" in shown
    assert "[bold]" in shown and "\x1b" not in shown


def test_a_large_input_is_sampled_and_its_whole_estimated(tmp_path):
    noise = random.Random(0)
    content = "text\n" + "".join(f"{noise.randbytes(200).hex()}\n" for _ in range(30_000))
    for name in "ab":
        write(tmp_path / f"{name}.csv.gz", gzip.compress(content.encode(), 1))
    sample, whole = inspect([str(tmp_path)], seconds=0), inspect([str(tmp_path)], seconds=600)
    assert (sample.sampled, whole.sampled, whole.posts) == (True, False, 60_000)
    assert sample.posts < 30_000 and "sample" in str(sample)
    assert sample.estimate.posts == pytest.approx(60_000, rel=0.2)
    assert sample.estimate.bytes == pytest.approx(whole.estimate.bytes, rel=0.2)
