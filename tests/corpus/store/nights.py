"""A real store fed from real files. A text's length stands in for its features."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from harken.corpus.reading.inputs import expand
from harken.corpus.reading.options import ReadOptions
from harken.corpus.reading.reader import Reader
from harken.corpus.schema import FEATURES, full_text
from harken.corpus.store.appender import Appender
from harken.corpus.store.format import PROVENANCE
from harken.corpus.store.plan import make_plan, stage
from harken.corpus.store.store import Store
from tests.helpers import json_lines, write


@dataclass
class Night:
    scored: int
    updated: int
    clashes: list


def with_features(posts):
    rows = [
        post
        | {
            "windows": [
                {"start": 0, "end": (n := len(full_text(post["title"], post["text"]))), "tokens": n}
            ],
            "scores": [[0.25] * 35],
            "embeddings": b"\0\0",
            "scored_at": datetime.now(UTC),
        }
        for post in posts.to_pylist()
    ]
    return pa.Table.from_pylist(rows, pa.unify_schemas([posts.schema, FEATURES, PROVENANCE]))


class Nights:
    def __init__(self, folder):
        self.folder = folder
        self.store = Store.create(str(folder / "store"), "{}", {})

    def plan(self, *files, store=None, **options):
        paths = [
            write(self.folder / f"{i}.jsonl", json_lines(rows)) for i, rows in enumerate(files)
        ]
        batches = Reader(ReadOptions(**options)).read(expand(list(map(str, paths))))
        return make_plan(stage(batches, self.folder)[0], store or self.store)

    def run(self, *files, **options):
        plan = self.plan(*files, **options)
        Appender(self.store.append).drain(map(with_features, plan.unscored.batches()))
        Appender(self.store.append).drain(plan.updated.batches())
        clashes = [row for table in plan.clashes.batches() for row in table.to_pylist()]
        return Night(plan.unscored.rows, plan.updated.rows, clashes)

    def __getitem__(self, column):
        batches = self.store.current(
            ["source", "id", "metadata", "text", "author", "label", "windows"]
        )
        rows = sorted(
            (r for b in batches for r in b.to_pylist()), key=lambda r: (r["source"], r["id"])
        )
        return [(row | row["metadata"])[column] for row in rows]
