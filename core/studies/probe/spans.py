"""Finding a quotation in a text, whatever copying it from a PDF or a web page did to it."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from vcheck.manifests.sentences import split_sentences

FEWEST_TELLING_WORDS = 5

_DASH = r"\-\u2010-\u2015\u2212"
_MINUS = rf"(?<![\w{_DASH}])[{_DASH}](?=\d)"
_LAYOUT = rf"""^[ \t]*>+[ \t](?!\d)|[\s{_DASH}*_`#|•◦▪'"‘’“”„«»\u00ad\u200b-\u200f\u2060\ufeff]"""
_MARK = re.compile(rf"(?P<minus>{_MINUS})|{_LAYOUT}|(?P<kept>.)", re.MULTILINE)
_INSIDE_A_WORD = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d|(?<=[a-zà-ӿ])[a-zà-ӿ]", re.IGNORECASE)


class Place(NamedTuple):
    start: int
    end: int

    def holds(self, other: "Place") -> bool:
        return self.start <= other.start and other.end <= self.end

    def touches(self, other: "Place") -> bool:
        return self.start < other.end and other.start < self.end


class Searchable:
    """A text without its case, spacing, quotation marks, hyphens, ligatures and Markdown marks."""

    def __init__(self, text: str) -> None:
        self.text = text
        letters: list[str] = []
        self._origins: list[int] = []
        for mark in _MARK.finditer(text):
            if mark.lastgroup:
                folded = "-" if mark["minus"] else _folded(mark[0])
                letters.append(folded)
                self._origins += [mark.start()] * len(folded)
        self._folded = "".join(letters)

    def find(self, span: str) -> list[Place]:
        """Every occurrence as whole words and numbers, so that "5 mg" is not found in "2.5 mg"."""
        wanted = Searchable(span)._folded.strip(".,;:")
        places = []
        at = self._folded.find(wanted) if wanted else -1
        while at >= 0:
            place = Place(self._origins[at], self._origins[at + len(wanted) - 1] + 1)
            if not any(_INSIDE_A_WORD.match(self.text, edge) for edge in place):
                places.append(place)
            at = self._folded.find(wanted, at + 1)
        return places


@cache
def _folded(character: str) -> str:
    return unicodedata.normalize("NFKD", character).casefold()


def telling_parts(spans: tuple[str, ...]) -> list[str]:
    """What no wrong context may hold: each span, and each of its sentences that could give it away alone."""
    sentences = (sentence.text for span in spans for sentence in split_sentences(span))
    return list(dict.fromkeys([*spans, *(s for s in sentences if len(s.split()) >= FEWEST_TELLING_WORDS)]))
