"""Labelling, a night's posts, the report and an erasure, on a store of a million tweets."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer
from playwright.sync_api import sync_playwright

from bench.common import HARKEN, peak_memory, table
from harken.corpus.store.store import Store
from harken.jobs.scoring.affect_choice import AffectChoice

_COPIES_IN_A_FILE = 8


def copied(posts: pa.Table, number: int) -> pa.Table:
    """The same threads, with their features, under other ids and names."""
    for name in ("id", "parent", "author"):
        own = pc.binary_join_element_wise(posts[name], str(number), "-")
        posts = posts.set_column(posts.schema.get_field_index(name), name, own)
    return posts


def rows(small: Store, folder: Path, size: int) -> Iterator[list[str]]:
    posts, page = small.dataset("posts").to_table(), folder / "report.html"
    store = AffectChoice.of(None, small).create_store(str(folder / "store"))
    for first in range(0, size // len(posts) + 1, _COPIES_IN_A_FILE):
        store.append(pa.concat_tables(copied(posts, first + n) for n in range(_COPIES_IN_A_FILE)))
    night = folder / "night.parquet"
    new = copied(posts[:1000], -1).select(["id", "author", "created_at", "text"])
    pq.write_table(new, night)
    commands = {
        f"Label all {store.rows:,} with the starter model": ["score", "--model", "starter"],
        "Find that none needs a label": ["score"],
        "Add 1,000 tweets to an empty store": ["score", night, "--store", folder / "empty"],
        "Add them to the million": ["score", night],
        "Export the authors": ["export", "--level", "author", "--out", folder / "authors.csv"],
        "Write the report": ["report", "--out", page],
        "Forget an author": ["forget", "--author", f"{posts['author'][0]}-0"],
    }
    for name, (verb, *arguments) in commands.items():
        seconds, megabytes = peak_memory([HARKEN, verb, "--store", store.location, *arguments])
        yield [name, f"{seconds:,.0f} s", f"{megabytes:,.0f} MB"]
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("article")
        seconds = time.perf_counter() - start
    yield [f"Open that page, of {page.stat().st_size / 1e6:.1f} MB", f"{seconds:.1f} s", ""]


def main(threads: str, size: int = 1_000_000) -> None:
    """THREADS is a store of `threads/tweets.jsonl.zst`."""
    with tempfile.TemporaryDirectory() as folder:
        table(["Job", "Time", "Peak memory"], rows(Store.open(threads), Path(folder), size))


if __name__ == "__main__":
    typer.run(main)
