"""A chain's three rows, and the checks that each deserves its label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vcheck.clients.prompts import wordings
from vcheck.engine.desk import Desk
from vcheck.manifests.checker import Answer, Class
from vcheck.manifests.rows import Row, build_row
from vcheck.manifests.sentences import split_sentences
from vcheck.studies.synth.funnel import Drop, Dropped, Unfinished
from vcheck.studies.synth.passages import Passage, Shelf, content_words
from vcheck.studies.synth.writing import Edit, Hop

META_VERSION = 1
REPEATED = 0.8
"""A sentence with this share of a fact's words is taken to repeat it."""


@dataclass(frozen=True, kw_only=True)
class Variants:
    group: str
    split: str
    chain: Sequence[Hop]
    passages: Sequence[Passage]
    """The chain's, shuffled."""
    claim: str
    removed: Hop
    distractor: Passage
    edit: Edit

    @property
    def remaining(self) -> list[Passage]:
        return [self.distractor if each == self.removed.passage else each for each in self.passages]

    def rows(self, makers: Mapping[str, Any]) -> list[Row]:
        others = [hop for hop in self.chain if hop != self.removed]
        return [
            self._row("faithful", self.claim, self.passages, self.chain, makers),
            self._row("unsupported", self.claim, self.remaining, others, makers),
            self._row("contradicted", self.edit.claim, self.passages, self.chain, makers),
        ]

    def _row(
        self,
        kind: Class,
        claim: str,
        passages: Sequence[Passage],
        shown: Sequence[Hop],
        makers: Mapping[str, Any],
    ) -> Row:
        wording = wordings("synth")["reasoning"]
        steps = [wording["extraction"].format(evidence=hop.evidence) for hop in shown]
        ending = wording[kind].format(
            fact=self.removed.fact, original=self.edit.original, replacement=self.edit.replacement
        )
        meta = {
            "synth_version": META_VERSION,
            "class": kind,
            "hops": len(self.chain),
            "labelled_by": "model",
            **makers,
            "sources": [passage.source for passage in passages],
            "reasoning": "\n".join([*steps, ending]),
        }
        fields = {
            "id": f"{self.group}-{kind}",
            "contexts": [passage.text for passage in passages],
            "answer": claim,
            "label": int(kind != "faithful"),
            "group": self.group,
            "split": self.split,
            "meta": meta,
        }
        return build_row(fields, dataset="synthetic")


def distractor_for(removed: Hop, chain: Sequence[Hop], shelf: Shelf) -> Passage:
    """The passage nearest to the removed fact that does not state it, so that few words go missing."""
    if any(_repeats(hop.passage, removed) for hop in chain if hop != removed):
        raise Dropped(Drop.FACT_REMAINS)
    for passage in shelf.search(removed.fact, avoiding=[hop.passage for hop in chain]):
        if not _repeats(passage, removed):
            return passage
    raise Dropped(Drop.NO_DISTRACTOR)


def _repeats(passage: Passage, hop: Hop) -> bool:
    versions = [set(content_words(text)) for text in (hop.fact, hop.evidence)]
    sentences = [set(content_words(sentence.text)) for sentence in split_sentences(passage.text)]
    return any(len(fact & said) >= REPEATED * len(fact) for fact in versions for said in sentences)


async def vet(variants: Variants, checker: Desk) -> None:
    """One check at a time, so that a chain that fails one pays for no more."""

    async def expect(wanted: set[Class], claim: str, passages: Sequence[Passage], otherwise: Drop) -> None:
        if not wanted & await _possible_classes(checker, claim, passages):
            raise Dropped(otherwise)

    not_faithful: set[Class] = {"unsupported", "contradicted"}
    await expect({"faithful"}, variants.claim, variants.passages, Drop.NOT_SUPPORTED)
    for passage in variants.passages:
        await expect(not_faithful, variants.claim, [passage], Drop.SINGLE_HOP)
    await expect(not_faithful, variants.removed.fact, variants.remaining, Drop.FACT_REMAINS)
    await expect({"unsupported"}, variants.claim, variants.remaining, Drop.NOT_UNSUPPORTED)
    await expect({"contradicted"}, variants.edit.claim, variants.passages, Drop.NOT_CONTRADICTED)


async def _possible_classes(checker: Desk, claim: str, passages: Sequence[Passage]) -> set[Class]:
    """A checker that gives only a score cannot tell the two kinds of negative apart."""
    (verdict,) = await checker.ask([Answer(answer=claim, contexts=tuple(each.text for each in passages))])
    if not verdict.final:
        raise Unfinished
    if verdict.score is None:
        raise Dropped(Drop.NO_VERDICT)
    if verdict.score < 0.5:
        return {"faithful"}
    odds = verdict.classes or {}
    if odds.get("contradicted") == odds.get("unsupported"):
        return {"unsupported", "contradicted"}
    return {"contradicted" if odds.get("contradicted", 0) > odds.get("unsupported", 0) else "unsupported"}
