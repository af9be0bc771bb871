"""XML, as one record: the root element."""

from collections.abc import Iterator
from xml.etree import ElementTree

from harken.corpus.errors import NoPostsError
from harken.corpus.reading.limits import RECORD_CHARACTERS
from harken.corpus.reading.records import Chunk, Reading
from harken.corpus.reading.streams import Stream

ROOT = "<root>"


def chunks(stream: Stream, reading: Reading) -> Iterator[Chunk]:
    if b"<response" not in stream.head[:1000].replace(b"\0", b""):
        raise NoPostsError(f"{reading.file.name} is XML or HTML, but not a CLPsych 2016 post.")
    try:
        root = ElementTree.fromstring(stream.data.read(RECORD_CHARACTERS))
    except ElementTree.ParseError as error:
        yield Chunk(broken=[(error.position[0], "not valid XML")])
    else:
        yield Chunk([{ROOT: root}], [1])
