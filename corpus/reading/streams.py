"""Open a file's bytes and text, whatever it is compressed with or encoded in."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, TextIO

import charset_normalizer
import pyarrow as pa
from backports import zstd

from harken.corpus.errors import UsageError
from harken.corpus.reading.inputs import InputFile

_HEAD_BYTES = 8 << 20
# Pushshift's dumps use the largest window that zstd has.
_ZSTD: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": lambda raw: zstd.open(raw, options=_ZSTD),
}


@dataclass(frozen=True)
class Stream:
    """The decompressed bytes of a file, of which `head` is the start."""

    file: InputFile
    data: IO[bytes]
    head: bytes
    raw: IO[bytes]

    @property
    def share_read(self) -> float:
        """The share of the file, as it is stored, that has been read."""
        return self.raw.tell() / max(self.file.size, 1)

    def encoding(self) -> str:
        """Guess the encoding from the head: UTF-8, UTF-16 or Windows-1252."""
        # Windows-1252 fits almost any bytes, and so would win over UTF-8 with a rare sign or one
        # damaged byte. It stands only where UTF-8 fails on more than it decodes.
        as_utf_8 = self.head.decode(errors="replace")
        is_not_utf_8 = as_utf_8.count("\ufffd") > len(self.head) - len(as_utf_8)
        candidates = ["utf_16", "cp1252" if is_not_utf_8 else "utf_8"]
        match = charset_normalizer.from_bytes(
            self.head, cp_isolation=candidates, threshold=9
        ).best()
        return match.encoding if match else "utf_8"

    def text(self, encoding: str) -> TextIO:
        """Decode the stream, with a replacement character for each byte that does not fit."""
        is_utf_8 = codecs.lookup(encoding).name == "utf-8"
        return io.TextIOWrapper(self.data, "utf-8-sig" if is_utf_8 else encoding, errors="replace")


@contextmanager
def opened(file: InputFile) -> Iterator[Stream]:
    """Open a file and decompress it.

    Damage that is found while the stream is read becomes an error that names the file.
    """
    try:
        with io.BufferedReader(file.open(), buffer_size=1 << 18) as raw:
            data: IO[bytes] = raw
            for magic, decompress in _DECOMPRESSORS.items():
                if re.match(magic, raw.peek(8)):
                    data = decompress(raw)
            head = data.read(_HEAD_BYTES)
            data.seek(0)
            yield Stream(file, data, head, raw)
    except EOFError:
        raise UsageError(f"{file.name} is cut off. Download or copy it again.") from None
    except UnicodeError:
        raise UsageError(f"{file.name} is not in the encoding that --encoding names.") from None
    except PermissionError:
        raise UsageError(f"{file.name} may not be read by this user.") from None
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, pa.ArrowInvalid) as error:
        raise UsageError(
            f"{file.name} is damaged or cannot be reached ({type(error).__name__}). "
            "Download or copy it again."
        ) from None
