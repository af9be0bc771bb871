"""The options that several commands share. Each is a field of one of the verbs' dataclasses."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

FLAGS = {
    # ReadFlags
    "column": Option(metavar="FIELD=NAME", help="The column that holds a field, as in text=Body."),
    "source": Option(metavar="NAME", help="Keeps apart sites whose ids could collide."),
    "site": Option(metavar="URL", help="The forum's address, to make links from."),
    "encoding": Option(metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252."),
    "date_order": Option(help="How to read a date like 03/04/2021."),
    "private": Option("--private", help="Read private messages too."),
    "community": Option(metavar="NAME", help="Only these; repeat it or use commas."),
    "since": Option(metavar="WHEN", help="Only posts from 2024-03-01, or 7d or 12h ago."),
    "until": Option(metavar="WHEN", help="Only posts up to this; a day counts whole."),
    "sample": Option(metavar="SHARE", help="Only this share of posts, the same in every run."),
    # Placement
    "gpus_per_actor": Option(
        min=0, max=1, metavar="SHARE", help="By default 1, if there are GPUs. 0 uses none."
    ),
    "actors": Option(min=1, help="A fixed number of actors. By default they grow with the work."),
    # LabelOptions
    "labels": Option(metavar="FILE", help="A table of labels by id or by author. The newest wins."),
    "group_by": Option(metavar="COLUMN", help="What no fold may split, in place of the author."),
    "store": Option(metavar="DIR", help="Keeps the texts' features for reuse."),
    # FitOptions
    "levels": Option(metavar="LOW,...,HIGH", help="The labels, from the least urgent."),
    "folds": Option(metavar="N|COLUMN|loo|holdout", help="How many folds, or the column of them."),
    "backbone": Option(metavar="NAME|DIR", help="On the Hub or here, for every transformer."),
    "checkpoints": Option(metavar="DIR", help="A folder or URL that keeps fits for later runs."),
    "days": Option(min=1, help="How far back from an author's last post to read."),
    "moments": Option(metavar="DIR", help="A model of timelines, for author-bigru to read."),
    "min_recall": Option(
        min=0, max=1, metavar="SHARE", help="Find at least this share of the top level."
    ),
    "changes": Option(
        "--set", metavar="SETTING=VALUE", help="Change the recipe, as in estimator.c=0.5."
    ),
    "affect": Option(
        metavar="default|paper|FILE", help="The affect model. By default, the store's."
    ),
    "seed": Option(min=0, max=2**31 - 1),
    # SelfTrainingOptions
    "unlabeled": Option(metavar="INPUT", help="Posts to learn from without labels; repeat it."),
    "exclude": Option(
        metavar="INPUT", help="Posts whose texts and authors never get a pseudo-label."
    ),
    "rounds": Option(help="The most rounds. By default, 3."),
    "per_round": Option(help="Round n chooses n times this many. By default, 500."),
    "pseudo_weight": Option(help="Beside a real label's 1. By default, 0.3."),
    "threshold": Option(help="The least confidence of a pseudo-label."),
    "shares": Option(metavar="LOW,...,HIGH", help="Of each level. By default, the labels'."),
    "paper": Option("--paper", help="One round of 100 at full weight, as in the 2016 paper."),
}


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, in place of that parameter.

    A field that is not in `FLAGS` keeps its default.
    """
    plain = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
        else:
            plain.append(parameter)

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def wrapper(**arguments: Any) -> None:
        for name, group in groups.items():
            values = {flag.name: arguments.pop(flag.name) for flag in _flags_of(group)}
            arguments[name] = group(**values)
        command(**arguments)

    shown = plain + [flag for group in groups.values() for flag in _flags_of(group)]
    wrapper.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in shown]
    )
    return wrapper


def _flags_of(group: Any) -> list[inspect.Parameter]:
    return [
        field.replace(annotation=Annotated[field.annotation, FLAGS[name]])
        for name, field in inspect.signature(group).parameters.items()
        if name in FLAGS
    ]
