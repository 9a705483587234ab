"""Documents cut into passages, parted into dev and test, and searched by BM25."""

import logging
import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vcheck.baselines import STOPWORDS, words
from vcheck.manifests.corpus import Document
from vcheck.manifests.errors import InputError
from vcheck.manifests.rows import default_split, short_hash
from vcheck.manifests.sentences import split_sentences

log = logging.getLogger("vcheck")

PASSAGE_CHARACTERS = 1500
FEWEST_WORDS = 4
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # BM25's usual k1 and b


@dataclass(frozen=True)
class Passage:
    text: str
    key: str
    document: str
    """Like `key`, a hash of words, so that neither names nor order of files change a chain."""
    source: str


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOPWORDS]


class Shelf:
    """The passages of one split. A chain never leaves its shelf, so no passage is in both dev and test."""

    def __init__(self, split: str, passages: Sequence[Passage]) -> None:
        self.split, self.passages = split, passages
        postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        lengths = np.ones(len(passages))
        for place, passage in enumerate(passages):
            counts = Counter(content_words(passage.text))
            lengths[place] = max(counts.total(), 1)
            for word, count in counts.items():
                postings[word].append((place, count))
        self._postings = {word: np.array(found, np.int32).T for word, found in postings.items()}
        self._damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / lengths.mean())

    def search(self, query: str, *, avoiding: Collection[Passage]) -> Iterator[Passage]:
        """Passages of other documents that share a word with the query, best first."""
        scores = np.zeros(len(self.passages))
        for word in sorted(set(content_words(query)) & self._postings.keys()):
            places, counts = self._postings[word]
            rarity = math.log(1 + (len(scores) - len(places) + 0.5) / (len(places) + 0.5))
            scores[places] += rarity * counts / (counts + self._damping[places])
        used = {passage.document for passage in avoiding}
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        return (self.passages[place] for place in best if self.passages[place].document not in used)


def shelve(documents: Iterable[Document], hops: range) -> list[Shelf]:
    """A chain needs a document for each hop, and one more as its distractor."""
    passages = _distinct_passages(documents)
    if len(passages) <= hops[0]:
        raise InputError(
            f"a chain of {hops[0]} hops needs {hops[0] + 1} different passages, and the documents "
            f"have {len(passages)}. Name more documents."
        )
    if _documents_in(passages) <= hops[-1]:
        log.warning("There are few documents, so each passage counts as one.")
        passages = [replace(passage, document=passage.key) for passage in passages]
    if shelves := _parted(passages, lambda passage: passage.document, hops):
        return shelves
    if shelves := _parted(passages, lambda passage: passage.key, hops):
        log.warning("There are few documents, so dev and test share them, though they share no passage.")
        return shelves
    log.warning("There are too few passages to keep dev and test apart, so every row is in test.")
    return [Shelf("test", passages)]


def _parted(passages: list[Passage], unit: Callable[[Passage], str], hops: range) -> list[Shelf]:
    parts: dict[str, list[Passage]] = {"dev": [], "test": []}
    for passage in passages:
        parts[default_split(unit(passage))].append(passage)
    if min(map(_documents_in, parts.values())) <= hops[-1]:
        return []
    return [Shelf(split, part) for split, part in parts.items()]


def _documents_in(passages: list[Passage]) -> int:
    return len({passage.document for passage in passages})


def _distinct_passages(documents: Iterable[Document]) -> list[Passage]:
    found: dict[str, Passage] = {}
    for whole, name in sorted({text: name for name, text in sorted(documents, reverse=True)}.items()):
        document = _key(words(whole))
        for text in _cut(whole):
            if len(said := words(text)) >= FEWEST_WORDS:
                key = _key(said)
                found.setdefault(key, Passage(text, key, document, name))
    return [found[key] for key in sorted(found)]


def _key(said: list[str]) -> str:
    return short_hash(" ".join(said).encode())


def _cut(text: str) -> Iterator[str]:
    """Runs of whole sentences, of about one length."""
    if len(text) <= PASSAGE_CHARACTERS:
        yield text.strip()
        return
    size = len(text) / math.ceil(len(text) / PASSAGE_CHARACTERS)
    runs: defaultdict[float, list[int]] = defaultdict(list)
    for sentence in split_sentences(text):
        runs[(sentence.start + sentence.end) / 2 // size] += sentence.start, sentence.end
    for bounds in runs.values():
        run = text[bounds[0] : bounds[-1]]
        yield from textwrap.wrap(run, PASSAGE_CHARACTERS) if len(run) > 2 * PASSAGE_CHARACTERS else [run]
