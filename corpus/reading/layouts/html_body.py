"""Reduce a forum post's HTML to the words that its author wrote."""

import re

from selectolax.lexbor import LexborHTMLParser

from harken.corpus.reading.options import HTML_TAGS
from harken.corpus.reading.records import Record

# Quotes, previews of linked pages, captions of uploads, and code for the browser.
_NOT_THE_AUTHORS = "blockquote, aside.quote, aside.onebox, .lightbox .meta, script, style"
_PARAGRAPH_TAGS = "p, div, li, tr, pre, summary, h1, h2, h3, h4, h5, h6"
# Private-use marks for the breaks that tags make, as opposed to the white space between tags.
_LINE = "\U000f0000"
_PARAGRAPH = "\U000f0001"


def read_body(html: str | None) -> Record:
    """Return a record with the post's `text`, or with the reason to `reject` it."""
    html = str(html or "")
    if html.count("<") > HTML_TAGS:
        return {"reject": f"the body has more than {HTML_TAGS:,} HTML tags"}
    tree = LexborHTMLParser(html.replace("\0", " ").encode(errors="replace"))
    for node in reversed(tree.css(_NOT_THE_AUTHORS)):
        node.replace_with(_PARAGRAPH)
    for node in tree.css("img.emoji, img.emoticon, img.lia-deferred-image"):
        name = (node.attributes.get("alt") or "").strip(":")
        node.replace_with(f" {name.replace('_', ' ')} ")
    for selector, mark in (("br", _LINE), ("td, th", " "), (_PARAGRAPH_TAGS, _PARAGRAPH)):
        for node in tree.css(selector):
            node.insert_before(mark)
            node.insert_after(mark if node.tag != "br" else "")
    text = " ".join((tree.body.text() if tree.body else "").split())
    text = re.sub(f" ?{_LINE} ?", "\n", text)
    paragraphs = (paragraph.strip() for paragraph in text.split(_PARAGRAPH))
    return {"text": "\n\n".join(filter(None, paragraphs))}
