"""What a generator is asked, and how its reply is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Literal, get_args

from vcheck.clients.prompts import tagged, wordings
from vcheck.clients.tasks import Task, first_object, object_schema
from vcheck.manifests.checker import Verdict
from vcheck.studies.probe.questions import Question, same_words

Outcome = Literal["answered", "declined", "unparseable", "missing"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

_TEXT = {"type": "string"}
# No `parse`: asking again until a reply is of use would hide how often it is not.
ANSWERING = Task(
    name="answering",
    system=wordings("probe")["system"],
    max_output_tokens=600,
    schema=object_schema(evidence=_TEXT, reasoning=_TEXT, answer=_TEXT),
)

_DECLINED = re.compile(r"unknown\s*(?:$|[.,:;(])", re.IGNORECASE)
_LEAD = r"(?:the )?(?:correct )?(?:answer(?: is)?:? )?"
_BREAK = r"$|[.,:;!)\]]+(?:\s+|$)|\s+[-–—]\s+|\s+(?=\(|because\b)"
_YES_OR_NO = re.compile(rf"{_LEAD}(yes|no|true|false)(?:{_BREAK}|\s+(?:it|he|she|they)\b)", re.IGNORECASE)
_LETTER = re.compile(rf"{_LEAD}(?:option )?[(\[]?([a-z])(?:{_BREAK})(.*)", re.IGNORECASE | re.DOTALL)
_SECOND_LETTER = re.compile(r"(?:(?:or|and) )?\(?[A-Z](?:[.,)]|$)")


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    answer: str = ""
    """An option's letter, `yes` or `no` where the question is closed and was answered."""
    reasoning: str = ""
    evidence: str = ""


def prompt(question: Question, passages: Sequence[str]) -> str:
    parts = [*(tagged("passage", passage) for passage in passages), tagged("question", question.with_options)]
    return "\n\n".join([*parts, wordings("probe")["form"][question.type]])


def read_reply(verdict: Verdict, question: Question) -> Reply:
    if verdict.text is None:
        return Reply("missing")
    try:
        fields = {key.lower(): _as_text(value) for key, value in first_object(verdict.text).items()}
    except ValueError:
        return Reply("unparseable", reasoning=verdict.text)
    said, trace = fields.get("answer", ""), (fields.get("reasoning", ""), fields.get("evidence", ""))
    if answer := _reduced(said.strip("*\"' "), question):
        return Reply("answered", answer, *trace)
    return Reply("declined" if _DECLINED.match(said) else "unparseable", said, *trace)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    # JSON can spell a lone surrogate, which nothing can store.
    return "" if value is None else str(value).encode(errors="replace").decode().strip()


def _reduced(said: str, question: Question) -> str | None:
    if question.type == "open":
        return None if _DECLINED.match(said) else said
    if question.type == "yes-no":
        found = _YES_OR_NO.match(said)
        return found and ("yes" if found[1].lower() in ("yes", "true") else "no")
    options = dict(zip(LETTERS, question.options, strict=False))
    if said.upper() in options:
        return said.upper()
    # Text goes first, since the option "C. difficile" is not option C.
    if letter := _letter_of(said, options):
        return letter
    found = _LETTER.fullmatch(said)
    if not found or (letter := found[1].upper()) not in options:
        return None
    # "A. 20 mg" is no answer if 20 mg is option B, and nor is "A, B".
    if named := _letter_of(found[2].strip("()"), options):
        return letter if named == letter else None
    return None if _SECOND_LETTER.match(found[2]) else letter


def _letter_of(text: str, options: dict[str, str]) -> str | None:
    return next((letter for letter, option in options.items() if same_words(text, option)), None)
