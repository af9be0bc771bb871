"""Reading a Reddit dump: speed beside a bare zstandard and orjson loop, and peak memory."""

import io
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson
import typer
import zstandard

from bench.common import HARKEN, best_times, peak_memory, table
from harken.corpus.reading.inputs import expand
from harken.corpus.reading.reader import Reader


def lines(path: Path) -> Iterator[bytes]:
    with zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(path.open("rb")) as stream:
        yield from io.BufferedReader(stream, 1 << 20)


def bare(path: Path) -> None:
    for line in lines(path):
        orjson.loads(line)


def ours(path: Path) -> None:
    for _ in Reader().read(expand([str(path)])):
        pass


def write_dump(sample: Path, path: Path, rows: int) -> None:
    """Real rows under new ids. Their words are drawn afresh, or it would compress too well."""
    records, draw = list(map(orjson.loads, lines(sample))), random.Random(0)
    field = "body" if "body" in records[0] else "title"
    words = [word for record in records for word in record[field].split()]
    with zstandard.open(path, "wb") as file:
        for row in range(rows):
            record = draw.choice(records)
            length = len(record[field].split())
            text = " ".join(draw.choices(words, k=length)) if length > 1 else record[field]
            file.write(orjson.dumps(record | {"id": f"{row:x}", field: text}) + b"\n")


def measure(data: Path, folder: Path, rows: int) -> Iterator[list[str]]:
    for kind, count in (("comments", rows), ("submissions", rows // 3)):
        small, large = folder / "small.zst", folder / "large.zst"
        write_dump(data / f"formats/reddit_{kind}.zst", small, count)
        large.write_bytes(small.read_bytes() * 10)
        theirs, own = best_times([partial(bare, small), partial(ours, small)], 5)
        peaks = [peak_memory([HARKEN, "inspect", "--all", path])[1] for path in (small, large)]
        rates = [f"{count / seconds:,.0f}" for seconds in (own, theirs)]
        yield [f"{count:,} {kind}", *rates, f"{theirs / own:.2f}", *(f"{p:,.0f}" for p in peaks)]


def main(data: Path, rows: int = 600_000) -> None:
    header = [
        "Dump",
        "Harken, rows a second",
        "Bare loop",
        "Ratio",
        "Peak MB",
        "At ten times the size",
    ]
    with tempfile.TemporaryDirectory() as folder:
        table(header, measure(data, Path(folder), rows))


if __name__ == "__main__":
    typer.run(main)
