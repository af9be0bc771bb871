"""The types of the API's arguments. Only type checkers import this module."""

import os
from collections.abc import Hashable, Iterable, Mapping
from datetime import date
from typing import Literal, TypeAlias, TypedDict

import pandas as pd

Location: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = Location | pd.DataFrame | Iterable[Location | pd.DataFrame]
Texts: TypeAlias = str | Iterable[str | None] | pd.Series | pd.DataFrame
Columns: TypeAlias = Mapping[str, Hashable]
DateOrder: TypeAlias = Literal["dmy", "mdy"]


class ReadingOptions(TypedDict, total=False):
    """The keywords of `harken.read`, which `train` and `score` take too."""

    columns: Columns | None
    source: str | None
    site: str | None
    encoding: str | None
    date_order: DateOrder | None
    private: bool
    community: str | Iterable[str] | None
    since: str | date | None
    until: str | date | None
    sample: float
