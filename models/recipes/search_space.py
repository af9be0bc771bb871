"""The settings that `tune` may vary, and between which values."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Value = bool | int | float | str


class Range(BaseModel):
    """Of whole numbers if both ends are written as such."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be less than high and, with log, more than 0")
        return self

    @property
    def extremes(self) -> list[Value]:
        return [self.low, self.high]

    def nearest(self, value: Any) -> Value:
        inside: float = min(max(value, self.low), self.high)
        return round(inside) if type(self.low) is type(self.high) is int else float(inside)


class Choices(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    choices: list[Value] = Field(min_length=2)

    @property
    def extremes(self) -> list[Value]:
        return self.choices

    def nearest(self, value: Any) -> Value:
        return next((choice for choice in self.choices if choice == value), self.choices[0])


Space = dict[str, Range | Choices]
"""By the dotted path of each setting. A path that ends in `*` stands for one for each level."""


def for_levels(space: Space, levels: int) -> Space:
    """The lowest level is left out: weights count only beside each other."""
    return {
        path.replace("*", str(place)): values
        for path, values in space.items()
        for place in range(1, levels)
    }
