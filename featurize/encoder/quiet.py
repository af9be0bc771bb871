"""Keep transformers and the Hub's client from printing while Harken loads or saves a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' load reports and progress bars, then restore the caller's settings."""
    from transformers.utils import logging

    logger = logging.get_logger()
    level = logger.level
    logging.set_verbosity_error()
    # `disable_progress_bar` would also overwrite the caller's settings for the Hub's bars.
    hook = logging.set_tqdm_hook(_hidden_bar)
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logger.setLevel(level)


def hidden_hub_bar() -> type:
    """Make a progress bar that draws nothing. The Hub's draws even for a model that is cached."""
    from huggingface_hub.utils.tqdm import tqdm

    class HiddenBar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]

    return HiddenBar


def _hidden_bar(tqdm: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return tqdm(*args, **kwargs | {"disable": True})
