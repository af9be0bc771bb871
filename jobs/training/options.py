"""The options of the verbs that read labels, and of those that also learn from them."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from harken.corpus.errors import UsageError

Checkpoints = Annotated[
    str | None, Option(metavar="DIR", help="A folder or URL that keeps fits for later runs.")
]


@dataclass(frozen=True)
class LabelOptions:
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A table of labels by id or by author. The newest wins."),
    ] = None
    group_by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="What no fold may split, in place of the author."),
    ] = None
    store: Annotated[
        str | None, Option(metavar="DIR", help="Keeps the texts' features for reuse.")
    ] = None


@dataclass(frozen=True)
class FitOptions:
    levels: Annotated[
        str | None, Option(metavar="LOW,...,HIGH", help="The labels, from the least urgent.")
    ] = None
    folds: Annotated[
        str | None,
        Option(metavar="N|COLUMN|loo|holdout", help="How many folds, or the column of them."),
    ] = None
    backbone: Annotated[
        str | None, Option(metavar="NAME|DIR", help="On the Hub or here, for every transformer.")
    ] = None
    checkpoints: Checkpoints = None
    days: Annotated[
        int | None, Option(min=1, help="How far back from an author's last post to read.")
    ] = None
    moments: Annotated[
        str | None, Option(metavar="DIR", help="A model of timelines, for author-bigru to read.")
    ] = None
    min_recall: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SHARE", help="Find at least this share of the top level."),
    ] = None
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="SETTING=VALUE", help="Change the recipe, as in estimator.c=0.5."),
    ] = None
    affect: Annotated[
        str | None,
        Option(metavar="default|paper|FILE", help="The affect model. By default, the store's."),
    ] = None
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0

    def settings(self) -> dict[str, object]:
        """Of the recipe, by their paths."""
        from harken.models.recipes.files import parse_change

        own = {"days": self.days, "transformer.backbone": self.backbone}
        given = {path: value for path, value in own.items() if value}
        return dict(map(parse_change, self.changes or ())) | given


Unlabeled = Annotated[
    list[str] | None, Option(metavar="INPUT", help="Posts to learn from without labels; repeat it.")
]


@dataclass(frozen=True)
class SelfTrainingOptions:
    unlabeled: Unlabeled = None
    exclude: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Posts whose texts and authors never get a pseudo-label."),
    ] = None
    rounds: Annotated[int | None, Option(help="The most rounds. By default, 3.")] = None
    per_round: Annotated[
        int | None, Option(help="Round n chooses n times this many. By default, 500.")
    ] = None
    pseudo_weight: Annotated[
        float | None, Option(help="Beside a real label's 1. By default, 0.3.")
    ] = None
    threshold: Annotated[float | None, Option(help="The least confidence of a pseudo-label.")] = (
        None
    )
    shares: Annotated[
        str | None, Option(metavar="LOW,...,HIGH", help="Of each level. By default, the labels'.")
    ] = None
    paper: Annotated[
        bool, Option("--paper", help="One round of 100 at full weight, as in the 2016 paper.")
    ] = False

    def changes(self) -> dict[str, object]:
        """To the recipe's `[self_training]` table."""
        given = {
            "rounds": self.rounds,
            "per_round": self.per_round,
            "weight": self.pseudo_weight,
            "threshold": self.threshold,
            "shares": self.shares.split(",") if self.shares else None,
        }
        own: dict[str, object] = {name: v for name, v in given.items() if v is not None}
        if self.paper and own:
            raise UsageError("--paper fixes every setting of self-training, so it takes no other.")
        if not self.unlabeled and (own or self.paper or self.exclude):
            raise UsageError("The options of self-training need a pool: --unlabeled INPUT.")
        own |= {"procedure": "paper"} if self.paper else {}
        return {f"self_training.{name}": value for name, value in own.items()}
