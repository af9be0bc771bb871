"""The feature blocks that a recipe can name."""

from featurize.blocks.authors import Bandwidth, Syntax
from featurize.blocks.encoded import Affect, Embedding, Length
from featurize.blocks.lexicon import Lexicon
from featurize.blocks.metadata import Markup, Metadata
from featurize.blocks.ngrams import Ngrams
from featurize.blocks.style import PartsOfSpeech, Style
from featurize.blocks.text import Text
from featurize.blocks.timelines import Difference, Earlier, Sequence, Turns
from featurize.blocks.vader import Vader
from featurize.blocks.windows import Windows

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
