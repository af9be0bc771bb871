"""Write the trail of `self-train`: every pseudo-label, each round, and the posts to label next."""

import itertools
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file
from harken.corpus.io.table_files import write_table
from harken.corpus.reading.label_files import TEXT_MARK, read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import texts_of
from harken.corpus.training_sets.eligible import posts_numbered
from harken.featurize.part import Matrix
from harken.jobs.output.pages import render
from harken.models.self_training.rounds import Outcome
from harken.models.self_training.to_label import varied


@dataclass(frozen=True)
class RoundScore:
    """How one round did on held-out labels."""

    round: int
    pseudo_labels: int
    macro_f1: float
    log_loss: float
    kept: bool
    seconds: float


def round_scores(outcome: Outcome) -> list[RoundScore]:
    """Sum up each round, from the supervised one."""
    return [
        RoundScore(
            round=number,
            pseudo_labels=len(done.pseudo_labels[-1]),
            macro_f1=done.macro_f1,
            log_loss=done.log_loss,
            kept=done.kept,
            seconds=done.seconds,
        )
        for number, done in enumerate(outcome.rounds)
    ]


def round_rows(scores: list[RoundScore]) -> list[list[str]]:
    """Lay the rounds out as a table with a header."""
    rows = [
        [
            str(score.round) if score.round else "Supervised",
            f"{score.pseudo_labels:,}",
            f"{score.macro_f1:.3f}",
            f"{score.log_loss:.3f}",
            "yes" if score.kept else "no",
        ]
        for score in scores
    ]
    return [["Round", "Pseudo-labels", "Macro-F1", "Log loss", "Kept"], *rows]


def write_audit(
    folder: str, outcome: Outcome, levels: list[str], eligible: Path, verdict: str
) -> None:
    """Write every round's pseudo-labels, and the rounds' scores as a table and as a page."""
    tables = []
    for number, done in enumerate(outcome.rounds):
        chosen = done.pseudo_labels[-1]
        columns = {
            "number": chosen.posts,
            "round": pa.repeat(number, len(chosen)),
            "pseudo_label": pa.array(levels).take(chosen.y),
            "confidence": chosen.confidence,
            "log_odds": chosen.log_odds,
            "in_model": pa.repeat(number == outcome.kept, len(chosen)),
        }
        tables.append(pa.table(columns))
    pseudo_labels = pa.concat_tables(tables)
    if len(pseudo_labels):
        pseudo_labels = posts_numbered(eligible, pseudo_labels, "source, kind, id")
    write_table(f"{folder}/pseudo-labels.csv", pseudo_labels)

    scores = round_scores(outcome)
    write_table(f"{folder}/rounds.csv", pa.Table.from_pylist(list(map(asdict, scores))))
    render(
        f"{folder}/rounds.html",
        "rounds.html",
        title="Self-training",
        scores=scores,
        rows=round_rows(scores),
        verdict=verdict,
    )


def write_to_label(folder: str, numbers: Matrix, worth: Matrix, eligible: Path, count: int) -> None:
    """Write the `count` most varied posts of a shortlist, with an empty column for their labels."""
    columns = f"source, kind, id, {TEXT_MARK} AS text_mark, NULL::VARCHAR AS label, title, text"
    posts = posts_numbered(eligible, pa.table({"number": numbers, "worth": worth}), columns)
    chosen = posts.take(varied(texts_of(posts), posts["worth"].to_numpy(), count))
    write_table(_unfilled(folder), chosen.drop_columns("worth"))


def _unfilled(folder: str) -> str:
    """Find a name for the file that overwrites no labels that a person has filled in."""

    def is_free(name: str) -> bool:
        with suppress(UsageError):
            absent = read_file(folder, name) is None
            return absent or not read_labels([f"{folder}/{name}"], ReadOptions()).num_rows
        return False

    names = itertools.chain(["to-label.csv"], (f"to-label-{n}.csv" for n in itertools.count(2)))
    return f"{folder}/{next(filter(is_free, names))}"
