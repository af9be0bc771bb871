"""Inputs, stores and outputs on a real S3 server, and at odd paths. Posts are model-written."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from harken.corpus.io.locations import read_file, replacing
from harken.corpus.io.table_files import write_batches
from harken.corpus.reading.download import RANGE_BYTES, Download
from harken.corpus.reading.options import ReadOptions
from harken.corpus.store.retry import StaleSnapshotError
from harken.corpus.store.store import Store
from harken.jobs.score import score
from tests import helpers
from tests.cluster.s3 import BUCKET
from tests.corpus.store.nights import Nights, with_features

ODD_NAMES = ["a%20b", "c#d?e 100% é日"]


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def comments(count):
    """A dump's lines. Their padding does not compress, so the file has several ranges."""
    noise = random.Random(0)
    return [
        {
            "id": f"c{number}",
            "subreddit": "gardening",
            "link_id": "t3_beans",
            "author": f"grower{number % 7}",
            "created_utc": 1_700_000_000 + number,
            "body": f"Bean number {number} came up today.",
            "padding": noise.randbytes(2000).hex(),
        }
        for number in range(count)
    ]


def test_a_dump_of_several_blocks_is_scored_into_a_bucket_as_on_disk(s3, tmp_path):
    dump = zstandard.compress(helpers.json_lines(comments(5000)).encode(), 1)
    assert len(dump) > RANGE_BYTES
    for folder in (f"{s3.url}/night", str(tmp_path)):
        with replacing(f"{folder}/RC.zst") as file:
            file.write(dump)
        summary = score([f"{folder}/RC.zst"], f"{folder}/store", reading=ReadOptions(sample=0.002))
        assert (summary.read, summary.rejected, summary.scored > 0) == (5000, 0, True)
    remote = helpers.exported(f"{s3.url}/night/store")
    local = helpers.exported(tmp_path / "store")
    assert remote.select_dtypes("number").equals(local.select_dtypes("number"))


def test_parquet_is_read_from_a_bucket(s3, monkeypatch):
    monkeypatch.setattr("harken.corpus.reading.download.RANGE_BYTES", 100_000)
    rows = comments(600)
    with replacing(f"{s3.url}/posts.parquet") as file:
        pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=250)
    assert helpers.read(f"{s3.url}/posts.parquet")["text"] == [row["body"] for row in rows]


def test_a_download_fetches_each_range_once():
    content = random.Random(0).randbytes(2 * RANGE_BYTES + 5)
    requests = []

    class Counted(io.BytesIO):
        def read(self, size):
            requests.append(size)
            return super().read(size)

    with io.BufferedReader(Download(lambda: pa.PythonFile(Counted(content), "r"))) as file:
        file.read(RANGE_BYTES + 1)  # A format is told from the file's head, which is read again.
        file.seek(0)
        assert file.read() == content
    assert sorted(requests) == [5, RANGE_BYTES, RANGE_BYTES]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_a_failed_upload_leaves_the_old_object_and_no_other(s3, name):
    url = s3.put(f"failed-{name}/{name}", "old")
    batch = pa.record_batch({"text": [random.Random(0).randbytes(6 << 20).hex()]})

    def failing():
        yield batch
        assert s3.listing(f"failed-{name}") == [f"{BUCKET}/failed-{name}/{name}"]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_batches(url, batch.schema, failing())
    assert s3.listing(f"failed-{name}") == [f"{BUCKET}/failed-{name}/{name}"]
    assert read_file(f"{s3.url}/failed-{name}", name) == b"old"
    write_batches(url, batch.schema, iter([batch]))
    assert len(read_file(f"{s3.url}/failed-{name}", name)) > 5 << 20


def test_an_empty_file_can_be_uploaded(s3):
    with replacing(f"{s3.url}/empty.jsonl"):
        pass
    assert s3.files.get_file_info(f"{BUCKET}/empty.jsonl").size == 0


def check_store_and_output_in(folder, nights):
    rows = with_features(next(nights.plan([{"id": 1, "text": "Hello"}]).unscored.batches()))
    store = Store.create(f"{folder}/store", "{}", {})
    overtaken = Store.open(f"{folder}/store")
    store.append(rows)
    with pytest.raises(StaleSnapshotError):
        overtaken.append(rows)
    assert helpers.read(f"{folder}/store")["text"] == ["Hello"]
    store.table("posts").erase(["id"], lambda ids: pa.repeat(True, len(ids)))
    assert Store.open(f"{folder}/store").rows == 0
    with replacing(f"{folder}/out.csv") as file:
        file.write(b"text\nHello\n")
    assert helpers.read(f"{folder}/out.csv")["text"] == ["Hello"]


@pytest.mark.parametrize("name", [*ODD_NAMES, "f\\g%2Fh"])
def test_a_local_path_may_hold_any_character(nights, tmp_path, name):
    check_store_and_output_in(tmp_path / "odd" / name, nights)
    assert [path.name for path in (tmp_path / "odd").iterdir()] == [name]
    assert Store.find((tmp_path / "odd" / name / "store").as_uri())


@pytest.mark.parametrize(("name", "key"), [("a%20b", "a b"), (ODD_NAMES[1], ODD_NAMES[1])])
def test_a_url_may_hold_odd_characters(s3, nights, name, key):
    check_store_and_output_in(f"{s3.url}/odd/{name}", nights)
    assert any(f"/odd/{key}/store/posts/_delta_log/" in path for path in s3.listing("odd"))
