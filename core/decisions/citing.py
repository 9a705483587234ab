"""An answer's claims: where each stands, which sources it cites, and what it leans on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vcheck.manifests.checker import Answer
from vcheck.manifests.refusals import only_declines
from vcheck.manifests.sentences import Sentence, split_sentences
from vcheck.onnx_models.claims import claims_of

_NAME = r"(?:doc|document|source|passage|context|ref)s?[ :_]*"
_ITEM = r"[0-9]{1,3}(?: ?[-–] ?[0-9]{1,3})?"
_LIST = rf"{_ITEM}(?:(?:[,;] ?|,? (?:and|&) )(?:{_NAME})?{_ITEM})*"
_MARKER = (
    rf"(?P<marker>\[\^?(?:{_NAME})?{_LIST}\]|【{_LIST}】|\((?:from |see )?{_NAME}{_LIST}\))"
    r"(?:(?<=\])\(https?://[^\s)]*\))?(?:[,;](?= ?\[))?"
)
_CODE_OR_MARKER = re.compile(rf"```(?s:.*?)```|`[^`\n]*`|\s?{_MARKER}", re.IGNORECASE)
_MARKERS = re.compile(rf"(?:\s?{_MARKER})+\.?", re.IGNORECASE)
_RANGE = re.compile(r"([0-9]+)(?: ?[-–] ?([0-9]+))?")
_FIGURE = re.compile(r"\d%?(?: \w+)?$")
_REFERENCES = re.compile(r"\W*(?:sources?|references?|citations?)\W*", re.IGNORECASE)
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s")
_POINTS_BACK = re.compile(
    r"(?:\S+\s+){0,5}?\W*(?:it|its|they|their|them|this|these|those|he|she|his|her|such|both|former|latter)\b",
    re.IGNORECASE,
)


class Statement(NamedTuple):
    """A sentence that claims something."""

    sentence: Sentence
    place: int
    """Among all the sentences, as in a verdict's `sentence_scores`."""
    bare: str
    """Without its citations, whose numbers mean nothing beside a part of the sources."""
    cited: tuple[int, ...]
    """Indexes into the contexts."""
    bad_citations: tuple[str, ...]
    antecedent: str
    """The earlier sentence that it cannot be understood without, if any."""


def own_sentences(text: Answer) -> list[Sentence] | None:
    """The manifest's split, if it has one and the answer holds those very sentences in order."""
    found, end = [], 0
    for sentence in text.sentences or ():
        if (start := text.answer.find(sentence, end)) < 0:
            return None
        end = start + len(sentence)
        found.append(Sentence(sentence, start, end))
    return found or None


def statements_of(text: Answer) -> tuple[list[Statement], int]:
    """The claims, and how many sentences there are in all."""
    sentences = _with_their_citations(own_sentences(text) or split_sentences(text.answer), text.answer)
    read = [_citations(sentence.text, text.contexts) for sentence in sentences]
    claims = claims_of([bare for bare, _, _ in read], text.question)
    statements: list[Statement] = []
    previous = lead_in = ""
    in_references = False
    for place, (sentence, (bare, cited, bad)) in enumerate(zip(sentences, read, strict=True)):
        in_references |= bool(_REFERENCES.fullmatch(bare))
        listed = _LIST_ITEM.match(bare)
        if (
            claims[place]
            and not only_declines(bare)
            and not (in_references and _is_reference(text.answer, sentence))
        ):
            antecedent = lead_in if listed else previous if _POINTS_BACK.match(bare) else ""
            statements.append(Statement(sentence, place, bare, cited, bad, antecedent))
        previous = bare
        if bare.rstrip("*").endswith(":") or bare.startswith("#"):
            lead_in = bare
    return statements, len(sentences)


def _with_their_citations(sentences: list[Sentence], answer: str) -> list[Sentence]:
    """Citations that trail a full stop, or have a line to themselves, belong to the sentence before."""
    for place in range(1, len(sentences)):
        before, sentence = sentences[place - 1 : place + 1]
        if opening := _MARKERS.match(sentence.text):
            rest = sentence.text[opening.end() :].lstrip()
            if not rest or (rest[0].isupper() and "\n" not in answer[before.end : sentence.start]):
                end = sentence.start + opening.end()
                sentences[place - 1] = Sentence(answer[before.start : end], before.start, end)
                sentences[place] = Sentence(rest, sentence.end - len(rest), sentence.end)
    return sentences


def _is_reference(answer: str, sentence: Sentence) -> bool:
    """Whether its line opens with a citation, as the entries of a list of sources do."""
    line = answer[answer.rfind("\n", 0, sentence.start) + 1 : sentence.end].lstrip("-*• ")
    return bool(_MARKERS.match(line))


def _citations(sentence: str, contexts: Sequence[str]) -> tuple[str, tuple[int, ...], tuple[str, ...]]:
    """The sentence without them, the sources they name, and those that name one that does not exist."""
    cited: set[int] = set()
    bad: dict[str, None] = {}

    def take(match: re.Match[str]) -> str:
        if not (marker := match["marker"]):
            return match[0]
        ends = [sorted((int(first), int(last or first))) for first, last in _RANGE.findall(marker)]
        named = {number - 1 for low, high in ends for number in range(low, high + 1)}
        real = {index for index in named if 0 <= index < len(contexts)}
        if real != named:
            # Such as "a median of 41 years [30-58]", or a source's own footnote that was copied along.
            interval = not real and len(named) > 1 and marker[1].isdigit()
            before = sentence[max(0, match.start() - 20) : match.start()]
            if (interval and _FIGURE.search(before)) or any(marker in context for context in contexts):
                return match[0]
            bad[marker] = None
        cited.update(real)
        return ""

    return _CODE_OR_MARKER.sub(take, sentence).strip(), tuple(sorted(cited)), tuple(bad)
