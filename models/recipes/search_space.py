"""Describe the settings that `tune` may vary, and the values that they may take."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Value = bool | int | float | str


class Range(BaseModel):
    """A range lets a setting vary between two ends. It has whole numbers if both ends are."""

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
        """Return both ends of the range."""
        return [self.low, self.high]

    def nearest(self, value: Any) -> Value:
        """Return the value in the range that is nearest to this one."""
        inside: float = min(max(value, self.low), self.high)
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        return round(inside) if is_whole else float(inside)


class Choices(BaseModel):
    """Choices let a setting take any value in a list."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    choices: list[Value] = Field(min_length=2)

    @property
    def extremes(self) -> list[Value]:
        """Return every choice, since none lies between others."""
        return self.choices

    def nearest(self, value: Any) -> Value:
        """Return the choice that equals this value, or else the first."""
        return next((choice for choice in self.choices if choice == value), self.choices[0])


Space = dict[str, Range | Choices]
"""A space maps dotted paths to values. A path that ends in `*` stands for one for each level."""


def for_levels(space: Space, levels: int) -> Space:
    """Expand each path with a `*` into a path for each level.

    The lowest level is left out, since weights count only beside each other.
    """
    return {
        path.replace("*", str(place)): values
        for path, values in space.items()
        for place in range(1, levels)
    }
