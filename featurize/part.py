"""What feature blocks and estimators share: settings that are fields, and what they learn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import ConfigDict

Matrix = Any
"""A NumPy array or a SciPy CSR matrix, with a row for each example."""
Learned = dict[str, NDArray[Any] | bytes]


@dataclass(kw_only=True)
class Part:
    """As in scikit-learn, `fit` keeps what it learns in attributes that end in an underscore.

    Each is an array, or the bytes of a file in some library's own format. Nothing else is saved.
    """

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)
    version: ClassVar[int] = 1
    """Rises when the same settings and learned values would give other numbers."""

    @property
    def source(self) -> str | None:
        """For a part that can start from what was learned elsewhere, a name for that."""
        return None

    def learned(self) -> Learned:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def walk(self, path: str) -> Iterator[tuple[str, "Part"]]:
        """This part and those inside it, each under a name of its own."""
        yield path, self
