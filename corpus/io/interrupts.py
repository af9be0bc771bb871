"""Let Ctrl-C and SIGTERM stop native code, which does not let Python's signal handlers run."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_stoppers: list[Callable[[], object]] = []
_received_signals: list[int] = []


def handle_signals() -> None:
    """Make both signals raise KeyboardInterrupt and stop what is `interruptible`.

    A program calls this once, from its main thread.
    """
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As it is for a shell's background job.
        signal.signal(signal.SIGINT, _interrupt)
    # Python writes a signal's number to this pipe at once, whatever the main thread is doing.
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end)
    threading.Thread(target=_watch, args=[read_end], daemon=True).start()


@contextmanager
def interruptible(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` from another thread if a signal arrives within the block.

    Native code reports that as an error of its own, which leaves the block as KeyboardInterrupt.
    """
    signals_before = len(_received_signals)
    _stoppers.append(stop)
    try:
        yield
    except Exception:
        if len(_received_signals) > signals_before:
            raise KeyboardInterrupt from None
        raise
    finally:
        _stoppers.remove(stop)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _received_signals.append(number)
    raise KeyboardInterrupt


def _watch(pipe: int) -> None:
    while True:
        [number] = os.read(pipe, 1)
        if number in (signal.SIGINT, signal.SIGTERM):
            for stop in _stoppers.copy():
                with suppress(Exception):  # Its work may have ended meanwhile.
                    stop()
