"""The model's part: a chain of facts, a claim that joins them, and an edit that makes it false."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from vcheck.baselines import words
from vcheck.clients.prompts import tagged, wordings
from vcheck.clients.tasks import Task, first_object, object_schema
from vcheck.engine.desk import Desk
from vcheck.manifests.sentences import split_sentences
from vcheck.studies.synth.funnel import Drop, Dropped, Unfinished
from vcheck.studies.synth.passages import FEWEST_WORDS, Passage, Shelf, content_words
from vcheck.workbench import Workbench

RETRIEVED = 3
ROOM_TO_WRITE = 400

_HOP_FIELDS = ("quote", "fact", "question")
_FIELDS = {
    "fact": _HOP_FIELDS,
    "answer": _HOP_FIELDS,
    "claim": ("claim",),
    "contradiction": ("original", "replacement"),
}
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Hop:
    passage: Passage
    evidence: str
    """The passage's own words, never the model's copy of them."""
    fact: str
    question: str


@dataclass(frozen=True)
class Edit:
    original: str
    replacement: str
    claim: str


@dataclass(frozen=True)
class Writer:
    desks: dict[str, Desk]

    @classmethod
    async def open(cls, bench: Workbench, model: str) -> Self:
        return cls({step: await bench.model(model, _task(step)) for step in _FIELDS})

    async def chain(self, start: Passage, shelf: Shelf, hops: range) -> list[Hop]:
        """As many hops as `hops` allows and the documents yield."""
        chain = [await self._hop("fact", [start])]
        try:
            while len(chain) < hops[-1]:
                chain.append(await self._next_hop(chain, shelf))
        except Dropped:
            if len(chain) < hops[0]:
                raise
        return chain

    async def claim(self, chain: Sequence[Hop]) -> str:
        (claim,) = await self._write("claim", *(tagged("fact", hop.fact) for hop in chain))
        if len(words(claim)) < FEWEST_WORDS:
            raise Dropped(Drop.NO_REPLY)
        _require_numbers(claim, " ".join(hop.passage.text for hop in chain))
        return claim

    async def contradiction(self, claim: str, chain: Sequence[Hop], target: Hop) -> Edit:
        """The edit is made here, so that nothing but it tells the two claims apart."""
        passages = (tagged("passage", hop.passage.text) for hop in chain)
        original, replacement = await self._write(
            "contradiction", *passages, tagged("fact", target.fact), tagged("claim", claim)
        )
        return edited(claim, original, replacement)

    async def _next_hop(self, chain: list[Hop], shelf: Shelf) -> Hop:
        last = chain[-1]
        found = shelf.search(f"{last.question} {last.fact}", avoiding=[hop.passage for hop in chain])
        if not (passages := list(islice(found, RETRIEVED))):
            raise Dropped(Drop.DEAD_END)
        known = (tagged("fact", hop.fact) for hop in chain)
        return await self._hop("answer", passages, *known, tagged("question", last.question))

    async def _hop(self, step: str, passages: list[Passage], *lead: str) -> Hop:
        quote, fact, question = await self._write(step, *lead, *(tagged("passage", p.text) for p in passages))
        if not fact:
            raise Dropped(Drop.DEAD_END)
        for passage in passages:
            if evidence := quoted_sentences(quote, passage.text):
                _require_numbers(fact, passage.text)
                _require_most_words(fact, passage.text)
                return Hop(passage, evidence, fact, question)
        raise Dropped(Drop.UNGROUNDED)

    async def _write(self, step: str, *material: str) -> list[str]:
        (reply,) = await self.desks[step].complete(["\n".join(material)])
        if not reply.final:
            raise Unfinished
        try:
            written = first_object(reply.text or "")
            # Encoding refuses the lone surrogates that JSON escapes can make.
            return [" ".join(written[field].encode().decode().split()) for field in _FIELDS[step]]
        except (ValueError, KeyError, AttributeError):
            raise Dropped(Drop.NO_REPLY) from None


def quoted_sentences(quote: str, text: str) -> str | None:
    """The one to three sentences that hold the quote's words, whatever its case and punctuation."""
    if len(quoted := words(quote)) < FEWEST_WORDS:
        return None
    sentences = split_sentences(text)
    for reach in range(3):
        for first, last in zip(sentences, sentences[reach:], strict=False):
            run = text[first.start : last.end]
            if f" {' '.join(quoted)} " in f" {' '.join(words(run))} ":
                return " ".join(run.split())
    return None


def edited(claim: str, original: str, replacement: str) -> Edit:
    """The original must stand once in the claim, and not inside a longer word or number."""
    alone = rf"(?<![A-Za-z\d])(?<!\d[.,]){re.escape(original)}(?![A-Za-z\d]|[.,]\d)"
    parts = re.split(alone, claim)
    length, before, after = len(words(claim)), Counter(words(original)), Counter(words(replacement))
    small = (before - after).total() <= length / 2 and abs(after.total() - before.total()) <= max(
        2, length / 10
    )
    same = original.lower().rstrip(".") == replacement.lower().rstrip(".")
    if len(parts) != 2 or same or not (small and before and after):
        raise Dropped(Drop.BAD_EDIT)
    return Edit(original, replacement, replacement.join(parts))


def _require_numbers(written: str, source: str) -> None:
    if not set(_NUMBER.findall(written)) <= set(_NUMBER.findall(source)):
        raise Dropped(Drop.UNGROUNDED)


def _require_most_words(fact: str, source: str) -> None:
    """A weak model may quote one passage and state the fact of another."""
    said = set(content_words(fact))
    if len(said.intersection(words(source))) < len(said) / 2:
        raise Dropped(Drop.UNGROUNDED)


def _task(step: str) -> Task:
    # No `parse`: a bad reply is cached and costs its chain, since a retry could change the rows of a rerun.
    table, fields = wordings("synth"), _FIELDS[step]
    layout = table["hop"]["fields"] if fields == _HOP_FIELDS else None
    return Task(
        name=step,
        system="\n\n".join(filter(None, (table[step]["task"], layout, table["guard"]))),
        max_output_tokens=ROOM_TO_WRITE,
        schema=object_schema(**{field: {"type": "string"} for field in fields}),
    )
