"""Read an XML file as one record, which holds the root element."""

from collections.abc import Iterator
from xml.etree import ElementTree

from harken.corpus.errors import NoPostsError
from harken.corpus.reading.options import RECORD_CHARACTERS
from harken.corpus.reading.records import Chunk, Reading
from harken.corpus.reading.streams import Stream

ROOT = "<root>"


def chunks(stream: Stream, reading: Reading) -> Iterator[Chunk]:
    """Yield the file's one record. Only CLPsych 2016's XML is read."""
    if b"<response" not in stream.head[:1000].replace(b"\0", b""):
        raise NoPostsError(f"{reading.file.name} is XML or HTML, but not a CLPsych 2016 post.")
    try:
        root = ElementTree.fromstring(stream.data.read(RECORD_CHARACTERS))
    except ElementTree.ParseError as error:
        yield Chunk(broken=[(error.position[0], "not valid XML")])
    else:
        yield Chunk(records=[{ROOT: root}], lines=[1])
