"""The block for word n-grams, character n-grams, or prefixes and suffixes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from harken.featurize.blocks.base import OfText
from harken.featurize.examples import Examples
from harken.featurize.part import Matrix

_HASHES = 2**31 - 1
_Size = Annotated[int, Field(ge=1, le=8)]


@dataclass(kw_only=True)
class Ngrams(OfText):
    """The counts or TF-IDF of a text's terms.

    A term is known by its 31-bit MurmurHash, so that extraction needs no vocabulary.
    """

    block: Literal["ngrams"] = "ngrams"
    of: Literal["words", "characters", "affixes"] = "words"
    shortest: _Size = 1
    longest: _Size = 1
    punctuation: bool = True
    stop_words: bool = True
    """Whether to keep stop words. If not, a hashtag also loses its sign, as in CLPsych 2021."""
    stem: bool = False
    weighting: Literal["tfidf", "sublinear", "counts"] = "tfidf"
    """`sublinear` is TF-IDF on 1 + log(count)."""
    min_examples: Annotated[int, Field(ge=1)] = 1
    most: Annotated[int, Field(ge=1)] = 500_000
    """How many of the most widespread terms to keep."""
    per_class: Annotated[int, Field(ge=1)] | None = None
    """Of those, how many to keep for each level, by their weight in logistic regression."""

    after_extraction: ClassVar = {"weight", "weighting", "min_examples", "most", "per_class"}

    def __post_init__(self) -> None:
        if self.shortest > self.longest:
            raise ValueError("shortest is more than longest")

    def extract(self, examples: Examples) -> Matrix:
        texts = list(map(self._words, examples.tokens(self.text)))
        if self.of == "words":
            return _hashed(map(self._terms, texts))
        return self._counts_within_words(texts)

    def fit(self, x: Matrix, y: Matrix = None) -> Self:
        terms, frequencies = np.unique(x.indices, return_counts=True)
        commonest = np.argsort(-frequencies, kind="stable")[: self.most]
        chosen = np.sort(commonest[frequencies[commonest] >= self.min_examples])
        idf = np.log((1 + x.shape[0]) / (1 + frequencies[chosen])) + 1
        # No term has the last hash. It ends every search, and keeps the block from being empty.
        self.terms_ = np.r_[terms[chosen], _HASHES].astype(np.int32)
        self.idf_ = np.r_[idf, 0].astype(np.float32)
        if self.per_class:
            self._keep_best_per_level(x, y)
        return self

    def transform(self, x: Matrix) -> Matrix:
        columns = self.terms_.searchsorted(x.indices)
        known = self.terms_[columns] == x.indices
        values = x.data[known]
        columns = columns[known]
        bounds = np.r_[0, known.cumsum()][x.indptr]
        if self.weighting == "sublinear":
            values = 1 + np.log(values)
        if self.weighting != "counts":
            values = values * self.idf_[columns]
            rows = np.arange(x.shape[0]).repeat(np.diff(bounds))
            values = values / np.sqrt(np.bincount(rows, weights=values**2))[rows]
        values = (values * self.weight).astype(np.float32)
        return sparse.csr_matrix((values, columns, bounds), shape=(x.shape[0], len(self.terms_)))

    def _counts_within_words(self, texts: list[list[str]]) -> Matrix:
        """Count terms that lie within a word, taking each distinct word apart only once."""
        vocabulary: dict[str, int] = {}
        places = [vocabulary.setdefault(word, len(vocabulary)) for words in texts for word in words]
        if not vocabulary:
            return _hashed([] for _ in texts)
        bounds = np.cumsum([0, *map(len, texts)])
        word_counts = sparse.csr_matrix((np.ones(len(places), "f4"), places, bounds))
        word_terms = _hashed(self._terms([word]) for word in vocabulary)
        # A product needs memory for every column, so it runs on those that occur.
        hashes, columns = np.unique(word_terms.indices, return_inverse=True)
        narrow = sparse.csr_matrix(
            (word_terms.data, columns, word_terms.indptr), shape=(len(vocabulary), len(hashes))
        )
        counts = (word_counts @ narrow).sorted_indices()
        return sparse.csr_matrix(
            (counts.data, hashes[counts.indices], counts.indptr), shape=(len(texts), _HASHES)
        )

    def _keep_best_per_level(self, x: Matrix, y: Matrix) -> None:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(class_weight="balanced", max_iter=300)
        slopes = model.fit(self.transform(x), y).coef_
        if len(slopes) == 1:  # Two levels share one row of slopes.
            slopes = np.vstack([-slopes, slopes])
        best = np.argsort(-slopes, kind="stable")[:, : self.per_class]
        columns = np.union1d(best, len(self.terms_) - 1)  # The last hash stays.
        self.terms_ = self.terms_[columns]
        self.idf_ = self.idf_[columns]

    def _words(self, tokens: list[str]) -> list[str]:
        words = [
            token.lower() for token in tokens if self.punctuation or any(map(str.isalnum, token))
        ]
        if not self.stop_words:
            words = [word.lstrip("#") or word for word in words if word not in _stop_words()]
        return list(map(_stem, words)) if self.stem else words

    def _terms(self, words: list[str]) -> Iterator[str]:
        for n in range(self.shortest, self.longest + 1):
            if self.of == "words":
                yield from map(" ".join, zip(*(words[i:] for i in range(n)), strict=False))
            elif self.of == "affixes":
                yield from (f"{word[:n]} " for word in words if len(word) >= n)
                yield from (f" {word[-n:]}" for word in words if len(word) >= n)
            else:
                padded = (f" {word} " for word in words)
                yield from (word[i : i + n] for word in padded for i in range(len(word) - n + 1))


def _hashed(rows: Iterable[Iterable[str]]) -> Matrix:
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(_HASHES, input_type="string", dtype="f4", alternate_sign=False)
    return sparse.csr_matrix(hasher.transform(rows))


@cache
def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS)


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    import snowballstemmer

    return str(snowballstemmer.stemmer("english").stemWord(word))
