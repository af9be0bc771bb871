"""Every speed target, measured side by side in one run. It needs the extra `bench`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer
from typer import Option

from bench import device, whole_job
from bench.common import table

HAS_AMX = bool(torch.cpu.get_capabilities().get("amx_bf16"))


def encoder(data: Path, rounds: int) -> None:
    from bench.encoder import default_model, races

    done = list(races(data, rounds))
    rows = (
        [race.model, race.posts, e.name, e.batch_size or "", f"{e.rate:.2f}", f"{e.error:.4f}"]
        for race in done
        for e in (race.ours, *race.peers)
    )
    table(["Model", "Posts", "Run by", "Batch size", "Posts a second", "Error"], rows)
    targets = "5.5 and 7" if HAS_AMX else "1.6"
    header = [
        f"Times the pipeline ({targets})",
        "Times the best runtime (1.1)",
        "Matrix rate (60%)",
    ]
    ratios = (
        [
            race.model,
            race.posts,
            f"{race.ours.rate / race.pipeline.rate:.2f}",
            f"{race.ours.rate / race.best_runtime.rate:.2f}, {race.best_runtime.name}",
            f"{race.operations / race.matrix_rate:.0%} of {race.matrix_rate / 1e9:.0f} GFLOPS",
        ]
        for race in done
    )
    table(["Model", "Posts", *header], ratios)
    table(["Posts", "Default model", "Error in bf16", "In fp16"], default_model(data))


def job(data: Path, posts: int | None, model: Path | None, rounds: int) -> Iterator[list[str]]:
    ours, bare = whole_job.ten_posts(data, rounds)
    yield [
        "Ten posts",
        f"{ours:.1f} s",
        "A bare start",
        f"{bare:.1f} s",
        f"{ours / bare:.2f}",
        "1.5",
    ]
    own = whole_job.rates(data, posts, model)
    whole = f"{own.posts:,} posts"
    for what, rate, against, theirs, target in (
        (whole, own.job, "The bare encoder", own.bare, 0.85),
        (
            whole,
            own.job,
            f"Three pipelines, on {own.share_read:.0%} of the tokens",
            own.pipelines,
            40 if HAS_AMX else 15,
        ),
        (f"{whole}, with `auto`", own.with_model, "No model", own.job, 0.9),
    ):
        yield [what, f"{rate:.2f}/s", against, f"{theirs:.2f}/s", f"{rate / theirs:.2f}", target]


def main(
    data: Path,
    only: Literal["encoder", "job"] | None = None,
    posts: Annotated[int | None, Option(help="Score so many Reddit posts, not all.")] = None,
    model: Annotated[Path | None, Option(help="An `auto` model, to save training one.")] = None,
    rounds: int = 3,
) -> None:
    if only != "job":
        encoder(data, rounds)
        if torch.cuda.is_available():
            device.report(data, "cuda")
    if only != "encoder":
        header = ["Job", "Harken", "Against", "Its figure", "Ratio", "Target"]
        table(header, job(data, posts, model, rounds))


if __name__ == "__main__":
    typer.run(main)
