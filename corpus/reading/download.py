"""Read a file in object storage by large ranges, several of which are fetched ahead."""

import io
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any

import pyarrow as pa

RANGE_BYTES = 8 << 20
_RANGES_AHEAD = 3


class Download(io.RawIOBase):
    """A seekable file that holds a window of ranges: the last one read, this one, and the next few.

    Reading in order moves the window along. A read elsewhere, such as of a Parquet file's footer,
    fetches only the bytes that it asks for.
    """

    def __init__(self, open_file: Callable[[], pa.NativeFile]) -> None:
        self._open_file = open_file
        self._window: dict[int, Future[bytes]] = {}
        self._threads = ThreadPoolExecutor(_RANGES_AHEAD)
        # One of deltalake's files serves one thread at a time, and costs a request to open.
        self._idle_files: SimpleQueue[pa.NativeFile] = SimpleQueue()
        self._position = 0
        file = open_file()
        self._size: int = file.size()
        self._idle_files.put(file)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        if origins[whence] + offset < 0:
            raise OSError("Cannot seek to before the start of a file.")
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, RANGE_BYTES)
        if number == 0 or number in self._window:
            self._move_window(number)
            content = self._window[number].result()[offset : offset + len(buffer)]
        else:
            content = self._fetch(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._window.clear()
        super().close()

    def _move_window(self, number: int) -> None:
        end = min(number + 1 + _RANGES_AHEAD, math.ceil(self._size / RANGE_BYTES))
        for fetched in list(self._window):
            if not number - 1 <= fetched < end:
                self._window.pop(fetched).cancel()
        for ahead in range(number, end):
            if ahead not in self._window:
                start = ahead * RANGE_BYTES
                self._window[ahead] = self._threads.submit(self._fetch, start, RANGE_BYTES)

    def _fetch(self, start: int, length: int) -> bytes:
        try:
            file = self._idle_files.get_nowait()
        except Empty:
            file = self._open_file()
        file.seek(start)
        content: bytes = file.read(min(length, self._size - start))
        self._idle_files.put(file)
        return content
