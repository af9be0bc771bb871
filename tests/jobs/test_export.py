import csv

import pandas as pd
import pyarrow.parquet as pq
import pytest

from harken.corpus.errors import UsageError
from harken.featurize.scores import NAMES
from harken.jobs.export import export, exported_batches
from tests.corpus.store.nights import Nights

POSTS = [
    {"id": "007", "author": "annabel", "community": "@home", "text": '=HYPERLINK("x")'},
    {"id": "-5", "author": "annabel", "created_at": "2024-03-01", "text": "- a list\n[bold]"},
    {"id": "1e5", "text": "<script>"},
]
READERS = {
    "parquet": pd.read_parquet,
    "csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype={"id": str}),
}


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


@pytest.mark.parametrize("kind", READERS)
def test_a_row_for_each_post_with_no_text_and_no_name(nights, kind):
    out = nights.folder / f"new/out.{kind}"
    assert export(nights.store.name, str(out)).rows == 0
    nights.run(POSTS)
    nights.run([POSTS[2] | {"text": "edited"}])
    assert export(nights.store.name, str(out)).rows == 3
    table = READERS[kind](out).set_index("id")
    assert list(table) == ["source", "kind", "author", "community", "created_at", *NAMES, "change"]
    assert table.author["007"] == table.author["-5"] != "annabel"
    assert pd.isna(table.author["1e5"])
    assert pd.Timestamp(table.created_at["-5"]) == pd.Timestamp("2024-03-01", tz="UTC")
    assert (table[list(NAMES)] == 0.25).all(axis=None)
    assert [(path, path.stat().st_mode & 0o777) for path in out.parent.iterdir()] == [(out, 0o600)]


def test_text_stays_text_in_a_spreadsheet(nights):
    nights.run(POSTS)
    for kind in ("csv", "parquet"):
        export(nights.store.name, str(nights.folder / f"out.{kind}"), with_text=True)
    with (nights.folder / "out.csv").open(newline="") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert (rows["007"]["text"], rows["007"]["community"]) == ('\'=HYPERLINK("x")', "'@home")
    assert rows["-5"]["text"] == "'- a list\n[bold]"
    assert set(pd.read_parquet(nights.folder / "out.parquet").text) == {p["text"] for p in POSTS}


def test_each_store_has_pseudonyms_of_its_own(tmp_path):
    names = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        (nights := Nights(folder)).run(POSTS[:1])
        export(nights.store.name, str(folder / "out.csv"))
        names.append(pd.read_csv(folder / "out.csv").author[0])
    assert names[0] != names[1]


def test_a_wrong_place_to_write_is_refused(nights):
    (nights.folder / "taken.csv").mkdir()
    for name in ("out.xlsx", "taken.csv"):
        with pytest.raises(UsageError, match=name):
            export(nights.store.name, str(nights.folder / name))


@pytest.mark.parametrize("unit", ["post", "author"])
def test_the_batches_are_the_rows_of_the_file(nights, unit):
    nights.run([{"id": f"p{n}", "author": f"w{n % 2}", "text": f"Day {n}."} for n in range(5)])
    out = nights.folder / "out.parquet"
    export(nights.store.name, str(out), level=unit)
    with exported_batches(nights.store.name, unit=unit) as batches:
        rows = batches.read_all()
    assert len(rows) == {"post": 5, "author": 2}[unit]
    assert sorted(map(str, rows.to_pylist())) == sorted(map(str, pq.read_table(out).to_pylist()))
