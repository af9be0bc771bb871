"""Blocks for what a platform says about a post, and for the platform's markup in its text."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from harken.corpus.units import Input
from harken.featurize.blocks.base import Dense
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

Detail = Literal[
    "votes", "replies", "shares", "hour", "followers", "following", "default_profile",
    "default_image", "profile_url", "retweeted", "favorited", "truncated",
]  # fmt: skip


@dataclass(kw_only=True)
class Metadata(Dense):
    """The platform's details of an example's last post.

    The hour is in UTC. A count below zero, as Reddit's votes can be, reads as zero.
    """

    block: Literal["metadata"] = "metadata"
    fields: Annotated[tuple[Detail, ...], Field(min_length=1)] = get_args(Detail)

    @property
    def reads(self) -> set[Input]:
        return {"details", "replies"} if "replies" in self.fields else {"details"}

    def absent(self, examples: Examples) -> list[str]:
        missing = np.isnan(self.extract(examples)).all(axis=0)
        if "replies" in self.fields:
            stated = (metadata["replies"] for metadata in examples.last("metadata"))
            known = any(examples.replies) or any(count is not None for count in stated)
            missing[self.fields.index("replies")] = not known
        return [name for name, is_missing in zip(self.fields, missing, strict=True) if is_missing]

    def is_empty(self, examples: Examples) -> bool:
        return len(self.absent(examples)) == len(self.fields)

    def extract(self, examples: Examples) -> Matrix:
        rows = map(
            self._row,
            examples.last("metadata"),
            examples.last("created_at"),
            examples.last("replies"),
        )
        return np.array(list(rows), np.float32).clip(min=0)

    def _row(self, metadata: dict[str, Any], time: Any, replies: list[str] | None) -> list[Any]:
        # Twitter's older API states no count, so the replies that were read count too.
        derived = {
            "hour": time.hour if time else None,
            "replies": max(metadata["replies"] or 0, len(replies or [])),
        }
        return [(metadata | derived)[name] for name in self.fields]


@dataclass(kw_only=True)
class Markup(Dense):
    """The numbers of hashtags, links and mentions."""

    block: Literal["markup"] = "markup"

    def extract(self, examples: Examples) -> Matrix:
        return np.array([_markup(tokens) for tokens in examples.tokens()], np.float32)


def _markup(tokens: list[str]) -> tuple[int, int, int]:
    hashtags = sum(token[0] == "#" and token[1:2].isalnum() for token in tokens)
    return hashtags, tokens.count("http"), tokens.count("@user")
