"""Keep transformers from printing while Harken loads or saves a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' load reports and progress bars, then restore the caller's settings."""
    from transformers.utils import logging

    logger = logging.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    # `disable_progress_bar` would also overwrite the caller's settings for the Hub's bars.
    hook = logging.set_tqdm_hook(_hidden_bar)
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logger.setLevel(level)


def _hidden_bar(tqdm: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return tqdm(*args, **kwargs | {"disable": True})
