import ast
import inspect
import re

import pytest

import harken
from harken.api.flags import ARGUMENTS, COMMAND_ONLY, PHRASES, as_arguments
from tests.helpers import ROOT

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def messages():
    """Every string of the source, but for docstrings and the parts that only the command has."""
    for folder in ("corpus", "featurize", "models", "jobs"):
        for path in (ROOT / folder).rglob("*.py"):
            if {"cli", "submit", "report"} & set(path.relative_to(ROOT).parts):
                continue
            nodes = list(ast.walk(ast.parse(path.read_text())))
            left_out = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.JoinedStr):
                    left_out |= set(node.values)
                    yield "".join(
                        p.value if isinstance(p, ast.Constant) else "x" for p in node.values
                    )
                elif isinstance(node, ast.Constant) and node not in left_out:
                    yield str(node.value)


def test_the_table_knows_every_flag_that_a_message_names():
    named = {flag for message in messages() for flag in FLAG.findall(message)}
    assert len(named) > 30
    assert named - {*ARGUMENTS, *PHRASES, *COMMAND_ONLY} == set()


def test_no_message_keeps_a_flag_of_the_api_outside_a_command():
    for message in messages():
        reworded = re.sub(r"harken [a-z].*", "", as_arguments(message))
        assert set(FLAG.findall(reworded)) <= COMMAND_ONLY, message
        assert "INPUT" not in reworded, message


def test_every_argument_in_the_table_exists():
    functions = (harken.read, harken.train, harken.score, harken.export, harken.Model.save)
    names = {name for function in functions for name in inspect.signature(function).parameters}
    assert {argument.name for argument in ARGUMENTS.values()} <= names


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Name it with --column text=NAME.", 'Name it with columns={"text": NAME}.'),
        ('Choose with --column "text=Post body".', 'Choose with columns={"text": "Post body"}.'),
        ("pass --column id= to derive ids", 'pass columns={"id": ""} to derive ids'),
        ("no column B for --column text. Its", 'no column B for columns["text"]. Its'),
        ("--date-order dmy or --date-order mdy.", 'date_order="dmy" or date_order="mdy".'),
        ("as in --levels green,amber,red.", 'as in levels=["green", "amber", "red"].'),
        ("as in --levels LOW,MIDDLE,HIGH.", "as in levels=[LOW, MIDDLE, HIGH]."),
        ("as in --set estimator.c=0.5.", 'as in settings={"estimator.c": 0.5}.'),
        ("Use --folds 3.", "Use folds=3."),
        ("--since May 1 is not a time.", 'since="May 1" is not a time.'),
        ("Give --store a new folder.", "Give `store` a new folder."),
        ("Export posts --with-text, and", "Export posts with_text=True, and"),
        ("Name some INPUT.", "Name some `inputs`."),
        ("To go back: --model my store/models/a1", 'To go back: model="my store/models/a1"'),
        ("`harken score` makes one.", "harken.score() makes one."),
    ],
)
def test_flags_become_arguments(message, reworded):
    assert as_arguments(message) == reworded
    assert as_arguments(reworded) == reworded


@pytest.mark.parametrize(
    "message",
    [
        "Restore it, or run: harken check --store 'my store' --repair",
        "Move the posts with `harken score old --store NEW --model m`.",
        "Found no file at data/INPUT/a--store.csv. Check the path.",
        "Found no file at INPUT.csv. Check the path.",
        "Found no file at my --store INPUT. Check the path.",
        "exports/raw INPUT --since 2.csv is empty.",
    ],
)
def test_paths_and_whole_commands_stay_as_they_are(message):
    assert as_arguments(message, ["my --store INPUT", "exports/"]) == message
