"""`nli`: each sentence of an answer, put to an entailment model with the evidence picked for it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from vcheck.manifests.checker import Answer, Verdict
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.sentences import SPLITTER, sentences_of, split_sentences
from vcheck.onnx_models.claims import claims_of
from vcheck.onnx_models.doubt import NEUTRAL_WEIGHT, combine, novelty, probability
from vcheck.onnx_models.evidence import Source, terms
from vcheck.onnx_models.local import LocalChecker, LocalSettings
from vcheck.onnx_models.model import Logits, Reading
from vcheck.onnx_models.tokenizer import Piece

RECIPE = 3
"""Raise it whenever evidence, claims or their combining would give another score."""

PAIR_TOKENS = 512
"""What these models were trained on, and all that RoBERTa can take."""
CLAIM_TOKENS = 200
EVIDENCE_TOKENS = 160


class NliSettings(LocalSettings, kw_only=True):
    offset: Annotated[float, msgspec.Meta(ge=-20, le=20)] = 0.0
    """The model's margin that scores 0.5."""
    scale: Annotated[float, msgspec.Meta(ge=0.1, le=20)] = 1.0
    """How much margin multiplies the odds by e."""


class Pair(NamedTuple):
    """A claim with its evidence."""

    ids: tuple[int, ...]
    novelty: float


class Finding(NamedTuple):
    doubt: float
    contradicted: float
    """The share of the doubt that is contradiction. Zero from a model without that class."""


class NliChecker(LocalChecker):
    settings: NliSettings

    def describe(self) -> Mapping[str, Any]:
        calibration = {"offset": self.settings.offset, "scale": self.settings.scale}
        return {"type": "nli", "recipe": RECIPE, "splitter": SPLITTER, **calibration}

    def loaded(self) -> None:
        labels = self.model.config.get("id2label", {})
        self.classes = {str(label).lower(): int(index) for index, label in labels.items()}
        if "entailment" not in self.classes or len(self.classes) < 2:
            raise ConfigError(
                f"{self.settings.model} has no class named 'entailment' in its id2label, or no other. "
                "Name an entailment (NLI) model."
            )
        self.three_way = self.classes.keys() == {"entailment", "neutral", "contradiction"}

    def read(self, answer: Answer) -> Reading:
        sentences = sentences_of(answer)
        claims = claims_of(sentences, answer.question)
        if not any(claims):
            return Verdict(status="no_score", error="the answer makes no claim")
        pairs, source = self.pairs(answer, claims)
        distinct = list(dict.fromkeys(pair for own in pairs.values() for pair in own))
        outputs = yield [pair.ids for pair in distinct]
        found = {pair: self._finding(pair, logits) for pair, logits in zip(distinct, outputs, strict=True)}

        doubts = {claim: max(found[pair].doubt for pair in own) for claim, own in pairs.items()}
        score = self._risk(combine(list(doubts.values())))
        risks = [self._risk(doubts[claim]) if claim else 0.0 for claim in claims]
        share = max(found.values()).contradicted
        classes = {"faithful": 1 - score, "unsupported": score * (1 - share), "contradicted": score * share}
        return Verdict(
            score=score,
            sentence_scores=risks,
            spans=list(_doubted_spans(answer.answer, sentences, risks)),
            classes=classes if self.three_way else None,
            details={"source_tokens": source.tokens},
        )

    def pairs(self, answer: Answer, claims: Sequence[str]) -> tuple[dict[str, list[Pair]], Source]:
        """What the model reads for each claim, in scoring and in training alike."""
        # A claim too long for the model is judged in overlapping parts, and by the worst of them.
        parts = {claim: list(self.model.tokenizer.windows(claim, CLAIM_TOKENS)) for claim in claims if claim}
        distinct = dict.fromkeys(part for own in parts.values() for part in own)
        source = Source(self._pieces(answer.contexts), [answer.question, *(part.text for part in distinct)])
        made = {part: self._pair(part, source, answer.question) for part in distinct}
        return {claim: [made[part] for part in own] for claim, own in parts.items()}, source

    def _pair(self, part: Piece, source: Source, question: str) -> Pair:
        claimed = terms(part.text)
        missing = source.lacks(claimed) - terms(question)
        budget = min(max(EVIDENCE_TOKENS, 2 * part.tokens), PAIR_TOKENS - part.tokens)
        while True:
            evidence = source.evidence(part.text, question, budget)
            ids = self.model.tokenizer.pair(evidence, part.text)
            if len(ids) <= PAIR_TOKENS or not evidence:
                return Pair(tuple(ids), novelty(claimed, missing))
            # Special tokens are added, and pieces can take more tokens joined than apart.
            budget -= len(ids) - PAIR_TOKENS

    def _finding(self, pair: Pair, logits: Logits) -> Finding:
        margin, contradicted = self._margin(logits)
        return Finding(margin + pair.novelty - self.settings.offset, contradicted)

    def _margin(self, logits: Logits) -> tuple[float, float]:
        """How far the logits lean away from entailment, and how much of that is contradiction."""
        entailed = self.classes["entailment"]
        if not self.three_way:
            return float(np.logaddexp.reduce(np.delete(logits, entailed)) - logits[entailed]), 0.0
        neutral, contradicted = logits[self.classes["neutral"]], logits[self.classes["contradiction"]]
        against = NEUTRAL_WEIGHT * neutral + (1 - NEUTRAL_WEIGHT) * contradicted
        return float(against - logits[entailed]), probability(contradicted - neutral)

    def _risk(self, doubt: float) -> float:
        return probability(doubt / self.settings.scale)

    def _pieces(self, passages: Sequence[str]) -> Iterator[Piece]:
        for passage in passages:
            for sentence in split_sentences(passage):
                yield from self.model.tokenizer.windows(sentence.text, EVIDENCE_TOKENS)


def _doubted_spans(text: str, sentences: Sequence[str], risks: Sequence[float]) -> Iterator[tuple[int, int]]:
    """A manifest's own sentences need not occur in its answer. Those get no span."""
    end = 0
    for sentence, risk in zip(sentences, risks, strict=True):
        if (start := text.find(sentence, end)) >= 0:
            end = start + len(sentence)
            if risk > 0.5:
                yield start, end
