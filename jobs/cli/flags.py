"""Options that several verbs share are declared once, as the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, in place of that parameter."""
    parameters = inspect.signature(command).parameters.values()
    sets = {p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)}
    flags = {name: inspect.signature(kind).parameters for name, kind in sets.items()}  # type: ignore[arg-type]

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def wrapper(**arguments: Any) -> None:
        for name, own in flags.items():
            arguments[name] = sets[name](**{flag: arguments.pop(flag) for flag in own})  # type: ignore[operator]
        command(**arguments)

    shown = [p for p in parameters if p.name not in sets]
    shown += [flag for own in flags.values() for flag in own.values()]
    wrapper.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in shown]
    )
    return wrapper
