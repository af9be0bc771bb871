"""A recipe: a level, feature blocks and an estimator, or else a vote of other recipes."""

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
from harken.models.estimators.forecaster import Anomaly
from harken.models.estimators.transformer import Transformer
from harken.models.recipes.search_space import Space

Name = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]{0,40}$")]
_REPLIES = "replies"
_TWIN: dict[str, TextSource] = {"split": "replies", "first": "first reply"}


class SelfTraining(BaseModel):
    """A recipe's `[self_training]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    procedure: Literal["rounds", "paper"] = "rounds"
    """Rey-Villamizar et al. (2016) add 100 posts once, in class shares and at full weight."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 3
    per_round: Annotated[int, Field(ge=1)] = 500
    """Round n chooses n times this many, afresh."""
    weight: Annotated[float, Field(gt=0, le=1)] = 0.3
    """Of a pseudo-label, beside a real label's 1."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The least probability of a post that is chosen. Only a saved teacher's is calibrated."""
    shares: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """One for each level. By default, those of the labels."""
    patience: Annotated[int, Field(ge=1)] = 2
    """How many rounds in a row may fail to hold up."""

    @property
    def in_effect(self) -> "SelfTraining":
        return (
            SelfTraining(rounds=1, per_round=100, weight=1) if self.procedure == "paper" else self
        )

    def quotas(self, y: Rows, number: int) -> Rows:
        """How many of each class a round chooses. The largest remainders get the odd ones."""
        shares = np.array(self.shares) if self.shares else np.bincount(y)
        exact = self.per_round * number * shares / shares.sum()
        whole: Rows = exact.astype(np.intp)
        whole[np.argsort(whole - exact, kind="stable")[: round(exact.sum()) - whole.sum()]] += 1
        return whole


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = ""
    description: str = ""
    level: Unit = "post"
    days: Annotated[int, Field(ge=1)] | None = None
    """How far back from an author's last post to read. It takes the place of the members' own."""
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
    """As a member."""
    power: Annotated[float, Field(ge=0)] = 1.0
    choose_weights: bool = False
    """The members' weights are fitted on held-out examples, from those that are stated."""
    self_training: SelfTraining = SelfTraining()
    search: Space = {}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not bool(self.features) == bool(self.estimator) != bool(self.members):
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
        if self.estimator:
            parts = [part for _, part in self.estimator.walk("")]
            shapes = {part.takes for part in parts if not isinstance(part, Several)}  # type: ignore[attr-defined]
            shapes |= {block.shape for block in self.features.values()}
            alone = len(self.blocks) == 1 and not any(getattr(p, "resample", ()) for p in parts)
            for shape in shapes - {"columns"}:
                if len(shapes) > 1 or not alone:
                    raise ValueError(f"the {shape} block and its estimator go together, and alone")
        return self

    @property
    def blocks(self) -> dict[str, Block]:
        """Its own blocks, with those that the `replies` option adds or turns."""
        blocks: dict[str, Block] = dict(self.features)
        for name, block in self.features.items():
            if self.replies == "merge" and isinstance(block, Ngrams):
                blocks[name] = replace(block, text="post and replies")
            elif self.replies in _TWIN and isinstance(block, OfText):
                blocks[f"{name}.{_REPLIES}"] = replace(block, text=_TWIN[self.replies])
        return blocks

    @property
    def all_blocks(self) -> list[Block]:
        return [block for recipe in self._family() for block in recipe.blocks.values()]

    @property
    def views(self) -> list[View]:
        """All that predicting extracts."""
        own = [View(block, self.days) for block in self.blocks.values()]
        return own + [view for member in self.whole_members.values() for view in member.views]

    @property
    def learned_views(self) -> list[View]:
        """All that fitting extracts."""
        own = [View(block, self.days, self.moments_only) for block in self.blocks.values()]
        return own + [v for member in self.whole_members.values() for v in member.learned_views]

    @property
    def whole_members(self) -> dict[str, "Recipe"]:
        """With the settings that they take from the vote."""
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
        by_rule: set[Input] = {"replies"} if self.short_reply else set()
        return by_rule.union(*(block.reads for block in self.all_blocks))

    @property
    def parallel(self) -> bool:
        return any(recipe.estimator and recipe.estimator.parallel for recipe in self._family())

    @property
    def threaded(self) -> bool:
        return any(recipe.estimator and recipe.estimator.threaded for recipe in self._family())

    @property
    def transformers(self) -> list[Transformer]:
        """A recipe with any is slow: it is fitted and run on GPUs where there are some."""
        return [r.estimator for r in self._family() if isinstance(r.estimator, Transformer)]

    @property
    def is_slow(self) -> bool:
        """Tell whether the recipe has a transformer, and so runs on GPUs where there are some."""
        return bool(self.transformers)

    def with_weights(self, weights: Sequence[float]) -> Self:
        pairs = zip(self.members.items(), weights, strict=True)
        members = {name: each.model_copy(update={"weight": own}) for (name, each), own in pairs}
        return self.model_copy(update={"members": members})

    @property
    def removable(self) -> list[str]:
        """The names that `without` takes."""
        names = [name for recipe in self._family() for name in recipe.features]
        with_replies = any(recipe.replies != "none" for recipe in self._family())
        return list(dict.fromkeys([*names, *[_REPLIES] * with_replies]))

    def without(self, name: str) -> Self | None:
        """With no block of this name, in any member. None if nothing would be left."""
        members = {own: member.without(name) for own, member in self.members.items()}
        return self._keeping(self.features.keys() - {name}, members, name != _REPLIES)

    def suited_to(self, examples: Examples) -> tuple[Self, list[str]]:
        """The recipe without the blocks whose input the examples lack, and a note on each."""
        notes: list[str] = []
        recipe = self._suited_to(examples, notes)
        notes = [f"{self.name}: {note}" for note in dict.fromkeys(notes)]
        if recipe is None:
            raise UsageError(f"{'; '.join(notes)}. That leaves nothing to learn from.")
        return recipe, notes

    def check_levels(self, count: int) -> None:
        if (shares := self.self_training.shares) and (len(shares) != count or not sum(shares)):
            raise UsageError(f"--shares takes a number for each of the {count} levels, in order.")
        for recipe in self._family():
            for _, part in recipe.estimator.walk("") if recipe.estimator else ():
                if max(getattr(part, "class_weights", ()), default=0) >= count:
                    raise UsageError(f"class_weights counts the levels from 0 to {count - 1}.")

    def _suited_to(self, examples: Examples, notes: list[str]) -> Self | None:
        kept = {name for name, block in self.features.items() if not block.is_empty(examples)}
        for name, block in self.features.items():
            if absent := ", ".join(block.absent(examples)):
                result = "does without them" if name in kept else "is left out"
                notes.append(f"no post has {absent}, so the block {name} {result}")
        with_replies = self.replies == "none" or any(examples.replies)
        if not with_replies:
            notes.append("no post has replies, so their blocks are left out")
        members = {name: each._suited_to(examples, notes) for name, each in self.members.items()}
        return self._keeping(kept, members, with_replies)

    def _keeping(
        self, blocks: set[str], members: "dict[str, Recipe | None]", with_replies: bool
    ) -> Self | None:
        features = {name: block for name, block in self.features.items() if name in blocks}
        left = {name: member for name, member in members.items() if member}
        replies = self.replies if with_replies else "none"
        kept = self.model_copy(update={"features": features, "members": left, "replies": replies})
        search = {path: values for path, values in self.search.items() if kept._has(path, self)}
        return kept.model_copy(update={"search": search}) if features or left else None

    def _has(self, path: str, whole: "Recipe") -> bool:
        """Whether a setting of the whole recipe is still one of this part of it."""
        table, name, rest = [*path.split(".", 2), "", ""][:3]
        if table == "members" and name in whole.members:
            return name in self.members and self.members[name]._has(rest, whole.members[name])
        return table != "features" or name in self.features or name not in whole.features

    def _family(self) -> Iterator["Recipe"]:
        yield self
        for member in self.members.values():
            yield from member._family()


def all_views(recipes: Iterable[Recipe]) -> list[View]:
    """All that fitting and predicting extract, each once."""
    views = (view for recipe in recipes for view in (*recipe.views, *recipe.learned_views))
    return list({view.extraction: view for view in views}.values())
