"""Chunking a guideline, and retrieving each question's right, noisy and wrong context from it."""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from vcheck.manifests.sentences import split_sentences
from vcheck.onnx_models.embedding import Embedder
from vcheck.onnx_models.tokenizer import Tokenizer
from vcheck.studies.probe.inputs import refuse
from vcheck.studies.probe.questions import Question
from vcheck.studies.probe.spans import Place, Searchable, telling_parts

CONDITIONS = ("right", "noisy", "wrong")
PASSAGES = 3


@dataclass(frozen=True)
class Case:
    question: Question
    contexts: dict[str, tuple[str, ...]]
    """The passages, by condition."""
    retrieval_missed: bool = False
    """Whether a gold span had to be put into the right context, as the top passages lacked it."""


def leaks(passage: str, question: Question) -> bool:
    return any(map(Searchable(passage).find, telling_parts(question.spans)))


def chunk(text: str, tokenizer: Tokenizer, size: int) -> list[Place]:
    """Runs of whole sentences of at most `size` tokens, each starting about halfway through the last."""
    places, lengths = zip(*_sentences(text, tokenizer, size), strict=True)
    before = [0, *accumulate(lengths)]
    chunks: list[Place] = []
    first = stop = 0
    while stop < len(places):
        reach = bisect_right(before, before[first] + size) - 1
        if reach > stop:
            stop = reach
            chunks.append(Place(places[first].start, places[stop - 1].end))
        first = max(first + 1, bisect_left(before, (before[first] + before[stop]) / 2))
    return chunks


def _sentences(text: str, tokenizer: Tokenizer, size: int) -> Iterator[tuple[Place, int]]:
    """Each with its number of tokens. One that no chunk could hold comes in pieces of half a chunk."""
    for sentence in split_sentences(text):
        starts = [sentence.start + start for start, _ in tokenizer.tokens(sentence.text).offsets]
        if len(starts) <= size:
            yield Place(sentence.start, sentence.end), len(starts)
            continue
        cuts = [sentence.start, *starts[size // 2 :: size // 2], sentence.end]
        for number, place in enumerate(map(Place, cuts, cuts[1:])):
            yield place, min(size // 2, len(starts) - number * (size // 2))


def build_cases(
    guideline: Searchable, questions: Sequence[Question], embedder: Embedder, chunk_tokens: int, seed: int
) -> list[Case]:
    index = _Index(guideline, embedder, chunk_tokens)
    cases = [index.case(question, seed) for question in questions]
    refuse(
        [
            f"question {case.question.id!r} needs {PASSAGES} passages away from its evidence, and the "
            f"guideline has {len(case.contexts['wrong'])}. Lower --chunk-tokens from {chunk_tokens}, "
            "or quote a span that occurs less often."
            for case in cases
            if len(case.contexts["wrong"]) < PASSAGES
        ]
    )
    return cases


class _Index:
    def __init__(self, guideline: Searchable, embedder: Embedder, chunk_tokens: int) -> None:
        self._guideline, self._embedder = guideline, embedder
        self._chunks = chunk(guideline.text, embedder.tokenizer, chunk_tokens)
        self._vectors = np.stack([embedder.embed(self._text(place)) for place in self._chunks])

    def case(self, question: Question, seed: int) -> Case:
        ranked = self._ranked(question.text)
        places = self._right(question, ranked)
        right = tuple(map(self._text, places))
        wrong = self._without_evidence(question, ranked, right)
        noise = wrong
        if question.decoy:
            noise = self._without_evidence(question, self._ranked(question.decoy), right)
        noisy = [*right, *noise]
        random.Random(f"{seed} {question.text}").shuffle(noisy)
        contexts = {"right": right, "noisy": tuple(noisy), "wrong": wrong}
        return Case(question, contexts, retrieval_missed=places != ranked[:PASSAGES])

    def _text(self, place: Place) -> str:
        return self._guideline.text[place.start : place.end].strip()

    def _ranked(self, query: str) -> list[Place]:
        cosines = self._vectors @ self._embedder.embed(query)
        return [self._chunks[number] for number in np.argsort(-cosines, kind="stable")]

    def _right(self, question: Question, ranked: list[Place]) -> list[Place]:
        """The top passages, of which the last give way to any that a gold span needs."""
        needed = [self._holder(self._guideline.find(span), ranked) for span in question.spans]
        chosen = list(dict.fromkeys([*needed, *ranked]))[: max(PASSAGES, len(set(needed)))]
        return sorted(chosen, key=lambda place: ranked.index(place) if place in ranked else -1)

    def _holder(self, occurrences: list[Place], ranked: list[Place]) -> Place:
        """The best chunk with the whole span or, if none has it all, those that it runs through, as one."""
        if whole := next((place for place in ranked if any(map(place.holds, occurrences))), None):
            return whole
        span = occurrences[0]
        start = max(place.start for place in self._chunks if place.start <= span.start)
        return Place(start, min(place.end for place in self._chunks if place.end >= span.end))

    def _without_evidence(
        self, question: Question, ranked: list[Place], right: tuple[str, ...]
    ) -> tuple[str, ...]:
        gold = [place for part in telling_parts(question.spans) for place in self._guideline.find(part)]
        apart = dict.fromkeys(self._text(place) for place in ranked if not any(map(place.touches, gold)))
        return tuple(islice((t for t in apart if t not in right and not leaks(t, question)), PASSAGES))
