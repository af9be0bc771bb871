"""Define the settings of a recipe, and check that they fit together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from harken.corpus.errors import UsageError
from harken.corpus.units import Input, Unit
from harken.featurize.blocks import AnyBlock
from harken.featurize.blocks.base import Block, OfText
from harken.featurize.blocks.extracts import View
from harken.featurize.blocks.ngrams import Ngrams
from harken.featurize.examples import Examples, Rows, TextSource
from harken.models.estimators import AnyEstimator, Several
from harken.models.estimators.base import Estimator
from harken.models.estimators.forecaster import Anomaly
from harken.models.estimators.transformer import Transformer
from harken.models.recipes.search_space import Space

Name = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]{0,40}$")]
_REPLIES = "replies"
_REPLY_TEXTS: dict[str, TextSource] = {"split": "replies", "first": "first reply"}


class SelfTraining(BaseModel):
    """These are the settings in a recipe's `[self_training]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    procedure: Literal["rounds", "paper"] = "rounds"
    """Rey-Villamizar et al. (2016) add 100 posts once, in class shares and at full weight."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 3
    per_round: Annotated[int, Field(ge=1)] = 500
    """Round n chooses n times this many, afresh."""
    weight: Annotated[float, Field(gt=0, le=1)] = 0.3
    """A pseudo-label has this weight, beside a real label's 1."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """A chosen post has at least this probability. Only a saved teacher's is calibrated."""
    shares: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """Each level has a share of the pseudo-labels. By default it is its share of the labels."""
    patience: Annotated[int, Field(ge=1)] = 2
    """This many rounds in a row may fail to hold up."""

    @property
    def in_effect(self) -> "SelfTraining":
        """Return the settings to use, which are fixed if the procedure is the paper's."""
        if self.procedure == "paper":
            return SelfTraining(rounds=1, per_round=100, weight=1)
        return self

    def quotas(self, y: Rows, number: int) -> Rows:
        """Count the pseudo-labels that round `number` chooses of each level.

        The levels with the largest remainders get the odd ones.
        """
        shares = np.array(self.shares) if self.shares else np.bincount(y)
        exact = self.per_round * number * shares / shares.sum()
        whole: Rows = exact.astype(np.intp)
        left_over = round(exact.sum()) - whole.sum()
        by_remainder = np.argsort(whole - exact, kind="stable")
        whole[by_remainder[:left_over]] += 1
        return whole


class Recipe(BaseModel):
    """A recipe names a unit, feature blocks and an estimator, or else a vote of other recipes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = ""
    description: str = ""
    level: Unit = "post"
    """This is the unit that gets a label: a post, an author or a timeline."""
    days: Annotated[int, Field(ge=1)] | None = None
    """Read this far back from an author's last post. A vote's days override its members'."""
    moments_only: bool = False
    """Of an author who has posts labelled as switches or escalations, learn from those alone."""
    folds: Annotated[int, Field(ge=2)] | Literal["holdout"] = 5
    replies: Literal["none", "merge", "split", "first"] = "none"
    short_reply: Annotated[int, Field(ge=0)] = 0
    """A first reply of fewer words than this means the top level."""
    unsure_below: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The lowest level is called only with at least this probability."""
    features: dict[Name, Annotated[AnyBlock | Anomaly, Field(discriminator="block")]] = {}
    estimator: AnyEstimator | None = None
    members: dict[Name, "Recipe"] = {}
    weight: Annotated[float, Field(gt=0)] = 1.0
    """The recipe has this weight when it is a member of a vote."""
    power: Annotated[float, Field(ge=0)] = 1.0
    choose_weights: bool = False
    """The members' weights are fitted on held-out examples, from those that are stated."""
    self_training: SelfTraining = SelfTraining()
    search: Space = {}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_single = self.features and self.estimator and not self.members
        is_vote = self.members and not self.features and not self.estimator
        if not (is_single or is_vote):
            raise ValueError("it needs either features and an estimator, or members")
        if any(member.level != self.level for member in self.members.values()):
            raise ValueError(f"its level is {self.level}, and so must be that of every member")
        if any(member.short_reply or member.unsure_below for member in self.members.values()):
            raise ValueError("short_reply and unsure_below are for the whole vote, not a member")
        if (self.days or self.moments_only) and self.level != "author":
            raise ValueError("days and moments_only are for the level of authors")
        for block in self.features.values():
            if block.level not in (None, self.level):
                raise ValueError(f"the block {block.block} is for the level {block.level}")
        if self.choose_weights and not self.members:
            raise ValueError("choose_weights is for a recipe with members")
        if self.members and self.replies != "none":
            raise ValueError("replies is for each member to set")
        self._check_shapes()
        return self

    def _check_shapes(self) -> None:
        """Refuse a block that gives no columns, unless it is alone with its own estimator."""
        estimators = self._estimators()
        shapes = {estimator.takes for estimator in estimators if not isinstance(estimator, Several)}
        shapes |= {block.shape for block in self.features.values()}
        special = shapes - {"columns"}
        resamples = any(estimator.resample for estimator in estimators)
        if special and (len(shapes) > 1 or len(self.blocks) != 1 or resamples):
            raise ValueError(f"the {min(special)} block and its estimator go together, and alone")

    @property
    def blocks(self) -> dict[str, Block]:
        """Return the recipe's own blocks, with those that `replies` adds or changes."""
        blocks: dict[str, Block] = dict(self.features)
        for name, block in self.features.items():
            if self.replies == "merge" and isinstance(block, Ngrams):
                blocks[name] = replace(block, text="post and replies")
            elif self.replies in _REPLY_TEXTS and isinstance(block, OfText):
                blocks[f"{name}.{_REPLIES}"] = replace(block, text=_REPLY_TEXTS[self.replies])
        return blocks

    @property
    def all_blocks(self) -> list[Block]:
        """List the blocks of the recipe and of all its members."""
        return [block for recipe in self._walk() for block in recipe.blocks.values()]

    @property
    def views(self) -> list[View]:
        """List the views that predicting extracts."""
        views = [View(block, self.days) for block in self.blocks.values()]
        for member in self.whole_members.values():
            views += member.views
        return views

    @property
    def learned_views(self) -> list[View]:
        """List the views that fitting extracts."""
        views = [View(block, self.days, self.moments_only) for block in self.blocks.values()]
        for member in self.whole_members.values():
            views += member.learned_views
        return views

    @property
    def whole_members(self) -> dict[str, "Recipe"]:
        """Return the members, with the settings that they take from the vote."""
        return {
            name: member.model_copy(
                update={
                    "days": self.days or member.days,
                    "moments_only": member.moments_only or self.moments_only,
                }
            )
            for name, member in self.members.items()
        }

    @property
    def reads(self) -> set[Input]:
        """Return the inputs that the recipe needs beside the posts' own columns."""
        by_rule: set[Input] = {"replies"} if self.short_reply else set()
        return by_rule.union(*(block.reads for block in self.all_blocks))

    @property
    def parallel(self) -> bool:
        """Tell whether several workers can share the fit of any estimator."""
        return any(recipe.estimator and recipe.estimator.parallel for recipe in self._walk())

    @property
    def threaded(self) -> bool:
        """Tell whether any estimator can be fitted with several threads."""
        return any(recipe.estimator and recipe.estimator.threaded for recipe in self._walk())

    @property
    def transformers(self) -> list[Transformer]:
        """List the transformers of the recipe and of all its members."""
        estimators = (recipe.estimator for recipe in self._walk())
        return [estimator for estimator in estimators if isinstance(estimator, Transformer)]

    @property
    def is_slow(self) -> bool:
        """Tell whether the recipe has a transformer, and so runs on GPUs where there are some."""
        return bool(self.transformers)

    def with_weights(self, weights: Sequence[float]) -> Self:
        """Copy the recipe with these weights for its members, in order."""
        members = {
            name: member.model_copy(update={"weight": weight})
            for (name, member), weight in zip(self.members.items(), weights, strict=True)
        }
        return self.model_copy(update={"members": members})

    @property
    def removable(self) -> list[str]:
        """List the names that `without` takes."""
        names = [name for recipe in self._walk() for name in recipe.features]
        if any(recipe.replies != "none" for recipe in self._walk()):
            names.append(_REPLIES)
        return list(dict.fromkeys(names))

    def without(self, name: str) -> Self | None:
        """Copy the recipe with no block of this name, or return None if nothing would be left."""
        members = {key: member.without(name) for key, member in self.members.items()}
        return self._keeping(self.features.keys() - {name}, members, with_replies=name != _REPLIES)

    def suited_to(self, examples: Examples) -> tuple[Self, list[str]]:
        """Leave out the blocks whose input the examples lack, and return a note on each."""
        notes: list[str] = []
        recipe = self._suited_to(examples, notes)
        notes = [f"{self.name}: {note}" for note in dict.fromkeys(notes)]
        if recipe is None:
            raise UsageError(f"{'; '.join(notes)}. That leaves nothing to learn from.")
        return recipe, notes

    def check_levels(self, count: int) -> None:
        """Refuse settings that do not fit this number of levels."""
        shares = self.self_training.shares
        if shares and (len(shares) != count or not sum(shares)):
            raise UsageError(f"--shares takes a number for each of the {count} levels, in order.")
        for recipe in self._walk():
            for estimator in recipe._estimators():
                if max(estimator.class_weights, default=0) >= count:
                    raise UsageError(f"class_weights counts the levels from 0 to {count - 1}.")

    def _suited_to(self, examples: Examples, notes: list[str]) -> Self | None:
        usable = {name for name, block in self.features.items() if not block.is_empty(examples)}
        for name, block in self.features.items():
            absent = ", ".join(block.absent(examples))
            if absent:
                result = "does without them" if name in usable else "is left out"
                notes.append(f"no post has {absent}, so the block {name} {result}")
        with_replies = self.replies == "none" or any(examples.replies)
        if not with_replies:
            notes.append("no post has replies, so their blocks are left out")
        members = {
            name: member._suited_to(examples, notes) for name, member in self.members.items()
        }
        return self._keeping(usable, members, with_replies=with_replies)

    def _keeping(
        self, blocks: set[str], members: "dict[str, Recipe | None]", *, with_replies: bool
    ) -> Self | None:
        """Copy the recipe with only these blocks and members, or return None if there are none."""
        features = {name: block for name, block in self.features.items() if name in blocks}
        remaining = {name: member for name, member in members.items() if member}
        if not features and not remaining:
            return None
        replies = self.replies if with_replies else "none"
        pruned = self.model_copy(
            update={"features": features, "members": remaining, "replies": replies}
        )
        search = {path: values for path, values in self.search.items() if pruned._has(path, self)}
        return pruned.model_copy(update={"search": search})

    def _has(self, path: str, whole: "Recipe") -> bool:
        """Tell whether a setting of the whole recipe is still one of this pruned copy."""
        table, _, rest = path.partition(".")
        name, _, rest = rest.partition(".")
        if table == "members" and name in whole.members:
            return name in self.members and self.members[name]._has(rest, whole.members[name])
        return table != "features" or name in self.features or name not in whole.features

    def _estimators(self) -> list[Estimator]:
        """List the recipe's own estimator and the estimators inside that one."""
        if self.estimator is None:
            return []
        return [part for _, part in self.estimator.walk("") if isinstance(part, Estimator)]

    def _walk(self) -> Iterator["Recipe"]:
        """Yield this recipe and its members, at every depth."""
        yield self
        for member in self.members.values():
            yield from member._walk()


def all_views(recipes: Iterable[Recipe]) -> list[View]:
    """List the views that fitting and predicting these recipes extract, each once."""
    views = (view for recipe in recipes for view in (*recipe.views, *recipe.learned_views))
    return list({view.extraction: view for view in views}.values())
