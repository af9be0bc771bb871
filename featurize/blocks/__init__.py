"""The feature blocks that a recipe can name."""

from harken.featurize.blocks.authors import Bandwidth, Syntax
from harken.featurize.blocks.encoded import Affect, Embedding, Length
from harken.featurize.blocks.lexicon import Lexicon
from harken.featurize.blocks.metadata import Markup, Metadata
from harken.featurize.blocks.ngrams import Ngrams
from harken.featurize.blocks.style import PartsOfSpeech, Style
from harken.featurize.blocks.text import Text
from harken.featurize.blocks.timelines import Difference, Earlier, Sequence, Turns
from harken.featurize.blocks.vader import Vader
from harken.featurize.blocks.windows import Windows

AnyBlock = (
    Affect
    | Bandwidth
    | Difference
    | Earlier
    | Embedding
    | Length
    | Lexicon
    | Markup
    | Metadata
    | Ngrams
    | PartsOfSpeech
    | Sequence
    | Style
    | Syntax
    | Text
    | Turns
    | Vader
    | Windows
)
