"""The base of feature blocks and estimators: settings that are fields, and a learned state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import ConfigDict

Matrix = Any
"""A NumPy array or a SciPy CSR matrix, with a row for each example."""
Learned = dict[str, NDArray[Any] | bytes]
"""A learned state. Each value is an array, or the bytes of a file in some library's format."""


@dataclass(kw_only=True)
class Part:
    """A part of a pipeline is a feature block or an estimator.

    As in scikit-learn, `fit` keeps what it learns in attributes that end in an underscore.
    Nothing else is saved.
    """

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)
    version: ClassVar[int] = 1
    """The version rises when the same settings and learned values would give other numbers."""

    def __post_init__(self) -> None:
        self._pretrained: Learned = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave the pretrained state out of copies: it is large, and no prediction needs it."""
        return self.__dict__ | {"_pretrained": {}}

    @property
    def source(self) -> str | None:
        """Name the pretrained state that this part can start from, if there is one."""
        return None

    def start_from(self, pretrained: Learned) -> None:
        """Make every later `fit` start from a state that was learned elsewhere."""
        self._pretrained = pretrained

    def state(self) -> Learned:
        """Return what `fit` learned, by the name of each attribute."""
        return {name: value for name, value in self.__dict__.items() if name.endswith("_")}

    def load_state(self, state: Learned) -> None:
        """Take on what `state()` returned for a fitted part with the same settings."""
        for name, value in state.items():
            setattr(self, name, value)

    def walk(self, path: str) -> Iterator[tuple[str, "Part"]]:
        """Yield this part and the parts inside it, each with its dotted path."""
        yield path, self
