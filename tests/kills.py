"""Stop a job between two of its steps, as a kill would."""

import itertools
import pkgutil
from contextlib import contextmanager


class Killed(BaseException):
    pass


@contextmanager
def killed_at(step, monkeypatch, *functions):
    """Raise `Killed` in place of that call, counted from 0 over all these functions."""
    calls = itertools.count()

    def mortal(function):
        def call(*arguments):
            if next(calls) >= step:
                raise Killed
            return function(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in functions:
            patch.setattr(name, mortal(pkgutil.resolve_name(name)))
        yield
