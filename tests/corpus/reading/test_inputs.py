import bz2
import gzip
import lzma
from datetime import UTC, datetime

import pytest
import zstandard

from harken.corpus.errors import UsageError
from tests import helpers
from tests.helpers import json_lines, write

POSTS = [
    {"id": i, "text": f"post {i}", "subreddit": "ABC"[i % 3], "date": f"2024-03-{i % 28 + 1:02}"}
    for i in range(3000)
]
CONTENT = json_lines(POSTS).encode()


def long_window(content):
    """As Pushshift compressed: a stream of unknown size, with a window of 2 GiB."""
    frame = bytearray((stream := zstandard.ZstdCompressor().compressobj()).compress(content))
    frame += stream.flush()
    frame[5] = (31 - 10) << 3
    assert zstandard.get_frame_parameters(frame).window_size == 2**31
    return bytes(frame)


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, long_window]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_told_by_content_and_every_part_is_read(read, compress):
    assert read(compress(CONTENT) * 2)["id"] == [str(i) for i in range(3000)] * 2


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_file_cut_off_is_an_error_that_names_it(read, compress):
    packed = compress(CONTENT)
    with pytest.raises(UsageError, match="input is cut off"):
        read(packed[: len(packed) // 2])


@pytest.mark.parametrize("content", [b"PAR1 and no more", b"PK\x03\x04 no", bytes(range(256)) * 9])
def test_what_is_no_table_is_refused_by_name(read, content):
    with pytest.raises(UsageError, match="input "):
        read(content)


def test_folders_and_globs_give_each_file_once_in_the_order_of_nights(tmp_path):
    for name in ("night-10.csv", "night-9.csv", "old/a.csv", ".hidden.csv", "~$lock.csv"):
        write(tmp_path / name, f"text\n{name}\n")
    write(tmp_path / "README.md", "# Exports\n")
    whole = helpers.read(tmp_path, tmp_path / "night-9.csv")
    assert whole["text"] == ["night-9.csv", "night-10.csv", "old/a.csv"]
    assert "README.md" in whole.notes[0]
    assert helpers.read(tmp_path / "*.csv")["text"] == ["night-9.csv", "night-10.csv"]
    assert helpers.read(tmp_path / "**/?.csv")["text"] == ["old/a.csv"]


def test_relative_and_odd_names_are_found(tmp_path, monkeypatch):
    write(tmp_path / "in/export [1] 50%.csv", "text\na\n")
    monkeypatch.chdir(write(tmp_path / "here/.keep", "").parent)
    for name in ("../in/export [1] 50%.csv", "../in", "../in/", "./../*/*.csv"):
        assert helpers.read(name)["text"] == ["a"]


def test_an_unusable_export_in_a_folder_is_never_passed_over(tmp_path):
    write(tmp_path / "1.csv", "text\na\n")
    write(tmp_path / "2.csv", "id,story\n1,a\n")
    with pytest.raises(UsageError, match=r"2\.csv"):
        helpers.read(tmp_path)


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "", "absent/inner.csv"])
def test_no_file_is_an_error(tmp_path, name):
    with pytest.raises(UsageError, match="Found no file"):
        helpers.read(tmp_path / name)


def test_an_empty_download_is_an_error(read):
    with pytest.raises(UsageError, match="is empty"):
        read("")


def test_filters_narrow_and_account_for_every_row(read):
    since, before = (datetime(2024, 3, day, tzinfo=UTC) for day in (5, 10))
    result = read(CONTENT, communities=("r/a", "B"), since=since, before=before)
    assert result["id"] == [str(i) for i in range(3000) if i % 3 < 2 and 4 <= i % 28 < 9]
    assert len(result.posts) + sum(result.skips.values()) == 3000


def test_a_larger_sample_holds_a_smaller_one(read):
    small, large = (set(read(CONTENT, sample=share)["id"]) for share in (0.1, 0.5))
    assert small < large
    assert 250 < len(small) < 350
