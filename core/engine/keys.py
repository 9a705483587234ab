"""What a verdict is cached under, and which rows need none."""

import hashlib

import msgspec

from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.refusals import only_declines
from vcheck.manifests.rows import Row, short_hash
from vcheck.manifests.shapes.imported import ImportedChecker


def identity_hash(checker: BaseChecker) -> str:
    return short_hash(msgspec.json.encode(checker.identity, order="sorted"))


def input_key(checker: BaseChecker, text: Answer) -> bytes:
    question = text.question if checker.reads_question else ""
    sentences = text.sentences if checker.reads_sentences else None
    encoded = msgspec.json.encode((question, text.contexts, text.answer, sentences))
    return hashlib.sha256(encoded).digest()[:16]


def is_meant_for(checker: BaseChecker, row: Row) -> bool:
    return checker.datasets is None or row.dataset in checker.datasets


def _lack_of_text(text: Answer) -> Verdict | None:
    if not text.answer or text.answer.isspace():
        return Verdict(status="empty", error="the answer is empty")
    if all(not context or context.isspace() for context in text.contexts):
        return Verdict(status="empty", error="there is no context to check against")
    return None


def verdict_without_call(checker: BaseChecker, row: Row) -> Verdict | None:
    if lack := _lack_of_text(row.text):
        return lack
    if isinstance(checker, ImportedChecker):
        return checker.verdict(row)
    # A baseline only counts words, so it has as much to say of a refusal as of any answer.
    if checker.family != "baseline" and only_declines(row.text.answer):
        return Verdict(status="no_score", error="the answer only declines to answer", cost_usd=0.0)
    return None
