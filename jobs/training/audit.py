"""What `self-train` leaves beside its model: every pseudo-label, each round, and posts to label."""

import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from harken.corpus.errors import UsageError
from harken.corpus.io.locations import read_file
from harken.corpus.io.table_files import write_table
from harken.corpus.reading.label_files import TEXT_MARK, read_labels
from harken.corpus.reading.options import ReadOptions
from harken.corpus.schema import texts_of
from harken.corpus.training_sets.eligible import posts_numbered
from harken.featurize.examples import Rows
from harken.jobs.output.pages import render
from harken.models.model import Model
from harken.models.self_training.candidates import Candidates
from harken.models.self_training.rounds import Outcome
from harken.models.self_training.to_label import candidates, varied


@dataclass(frozen=True)
class RoundScore:
    round: int
    pseudo_labels: int
    macro_f1: float
    log_loss: float
    kept: bool
    seconds: float


def round_scores(outcome: Outcome) -> list[RoundScore]:
    return [
        RoundScore(number, len(r.picks[-1]), r.macro_f1, r.log_loss, r.kept, r.seconds)
        for number, r in enumerate(outcome.rounds)
    ]


def round_rows(scores: list[RoundScore]) -> list[list[str]]:
    rows = [
        [
            f"{each.round or 'Supervised'}",
            f"{each.pseudo_labels:,}",
            *(f"{value:.3f}" for value in (each.macro_f1, each.log_loss)),
            "yes" if each.kept else "no",
        ]
        for each in scores
    ]
    return [["Round", "Pseudo-labels", "Macro-F1", "Log loss", "Kept"], *rows]


def write_audit(
    folder: str, outcome: Outcome, levels: list[str], eligible: Path, said: str
) -> None:
    rounds = [
        pa.table(
            {
                "number": picks.posts,
                "round": pa.repeat(number, len(picks)),
                "pseudo_label": pa.array(levels).take(picks.y),
                "confidence": picks.confidence,
                "log_odds": picks.log_odds,
                "in_model": pa.repeat(number == outcome.kept, len(picks)),
            }
        )
        for number, picks in enumerate(each.picks[-1] for each in outcome.rounds)
    ]
    picked, scores = pa.concat_tables(rounds), round_scores(outcome)
    picked = posts_numbered(eligible, picked, "source, kind, id") if len(picked) else picked
    write_table(f"{folder}/pseudo-labels.csv", picked)
    write_table(f"{folder}/rounds.csv", pa.Table.from_pylist(list(map(vars, scores))))
    page = {"title": "Self-training", "scores": scores, "rows": round_rows(scores), "said": said}
    render(f"{folder}/rounds.html", "rounds.html", None, **page)


def write_to_label(
    folder: str, pool: Candidates, model: Model, y: Rows, eligible: Path, count: int
) -> None:
    numbers, worth = candidates(pool, model, y, count)
    columns = f"source, kind, id, {TEXT_MARK} AS text_mark, NULL::VARCHAR AS label, title, text"
    posts = posts_numbered(eligible, pa.table({"number": numbers, "worth": worth}), columns)
    texts = texts_of(posts)
    chosen = posts.take(varied(texts, posts["worth"].to_numpy(), count))
    write_table(_unfilled(folder), chosen.drop_columns("worth"))


def _unfilled(folder: str) -> str:
    """A name for the file that overwrites no labels that a person has filled in."""

    def is_free(name: str) -> bool:
        with suppress(UsageError):
            absent = read_file(folder, name) is None
            return absent or not read_labels([f"{folder}/{name}"], ReadOptions()).num_rows
        return False

    names = itertools.chain(["to-label.csv"], (f"to-label-{n}.csv" for n in itertools.count(2)))
    return f"{folder}/{next(filter(is_free, names))}"
