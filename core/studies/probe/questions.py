"""The question file."""

import re
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from vcheck.manifests.cells import column_key, parse_literal
from vcheck.manifests.errors import InputError
from vcheck.manifests.rows import BadRow
from vcheck.studies.probe.inputs import Fields, as_text, read_table, required
from vcheck.studies.probe.spans import Searchable

TYPES = ("choice", "yes-no", "open")
LEVELS = ("none", "light", "heavy")
UNTAGGED = "untagged"

_OTHER_NAMES = {
    "choices": "options",
    "gold_answer": "answer",
    "gold_span": "span",
    "supporting_span": "span",
    "question_type": "type",
    "reasoning_level": "level",
}
_SPELLINGS = {
    "multiple_choice": "choice",
    "mcq": "choice",
    "yes_no": "yes-no",
    "yes/no": "yes-no",
    "open_ended": "open",
}
_YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_PRINTED_LIST = re.compile(r"""\[\s*["'].*["']\s*\]|\[[\d.\s]+(,[\d.\s]+)+\]""", re.DOTALL)
_OPTION_COLUMN = re.compile(r"option(?:_|(?=\d))([a-z1-9])")
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s+(.+)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Question:
    id: str
    type: str
    level: str
    text: str
    options: tuple[str, ...] = ()
    answer: str
    """An option's letter, `yes` or `no`, or an open question's reference answer."""
    spans: tuple[str, ...]
    decoy: str = ""
    """A question that looks like this one and means something else. It retrieves the noise."""

    @property
    def with_options(self) -> str:
        return "\n".join([self.text, *map("{}. {}".format, LETTERS, self.options)])


def read_questions(name: str, guideline: Searchable) -> list[Question]:
    questions: dict[str, Question] = {}

    def take(fields: Fields) -> None:
        fields = {name: fields[other] for other, name in _OTHER_NAMES.items() if other in fields} | fields
        question = _question(fields, default_id=f"q{len(questions) + 1}")
        if question.id in questions:
            raise BadRow(f"an earlier question has the id {question.id!r}. Give each its own.")
        for span in question.spans:
            if not guideline.find(span):
                raise BadRow(
                    f"the span {span[:60]!r} is not in the guideline. Copy it word for word, "
                    "and give separate places as separate spans."
                )
        questions[question.id] = question

    read_table(name, take)
    if not questions:
        raise InputError(f"{name} holds no questions. Check that it is the right file.")
    return list(questions.values())


def same_words(first: str, second: str) -> bool:
    return first.casefold().rstrip(".").split() == second.casefold().rstrip(".").split()


def _question(fields: Fields, default_id: str) -> Question:
    text, answer = required(fields, "question"), required(fields, "answer")
    options, spans = _options(fields), tuple(filter(None, _several(fields, "span")))
    if not spans:
        raise BadRow('there is no "span". Quote the words of the guideline that settle the question.')
    yes_or_no = _YES_OR_NO.get(answer.lower().rstrip("."))
    kind = _one_of(fields, "type", TYPES) or ("choice" if options else "yes-no" if yes_or_no else "open")
    if kind == "choice":
        answer = _right_letter(answer, options)
    elif options:
        raise BadRow(f'its type is {kind}, yet it has options. Remove them, or make its type "choice".')
    elif kind == "yes-no":
        if not yes_or_no:
            raise BadRow(f"the answer {answer[:40]!r} does not suit a yes-no question. Write yes or no.")
        answer = yes_or_no
    elif len(answer) == 1 and answer.isalpha() and "type" not in fields:
        raise BadRow('the answer is a letter, but there are no "options". Add them, or set the type "open".')
    return Question(
        id=as_text(fields.get("id"), "id") or default_id,
        type=kind,
        level=_one_of(fields, "level", LEVELS) or UNTAGGED,
        text=text,
        options=options,
        answer=answer,
        spans=spans,
        decoy=as_text(fields.get("decoy"), "decoy"),
    )


def _one_of(fields: Fields, name: str, known: tuple[str, ...]) -> str:
    word = column_key(as_text(fields.get(name), name))
    word = _SPELLINGS.get(word, word)
    if word and word not in known:
        raise BadRow(f'"{name}" is {word[:40]!r}. Choose from: {", ".join(known)}.')
    return word


def _several(fields: Fields, name: str) -> list[str]:
    """From a list, a printed list, or columns such as `span`, `span_2` and `option_a`."""
    items = []
    for key, value in fields.items():
        if not re.fullmatch(rf"{name}(s|_?\d+|_[a-z])?", key):
            continue
        if isinstance(value, str) and _PRINTED_LIST.fullmatch(value.strip()):
            value = parse_literal(value)
        elif isinstance(value, str) and key == "options":
            value = [line for line in value.splitlines() if line.strip()]
        items += [as_text(item, key) for item in (value if isinstance(value, list) else [value])]
    return items


def _options(fields: Fields) -> tuple[str, ...]:
    if isinstance(fields.get("options"), dict):
        fields = {f"option_{key.lower()}": value for key, value in fields["options"].items()}
    options = _several(fields, "option")
    # An option's place gives its letter, so a gap or another order would change the right answer.
    named = "".join(found[1] for found in map(_OPTION_COLUMN.fullmatch, fields) if found).upper()
    if not all(options) or not (LETTERS.startswith(named) or "123456789".startswith(named)):
        raise BadRow("its options have a gap, or are out of order. Fill them in from the first on.")
    lettered = [found for found in map(_LETTERED.fullmatch, options) if found]
    if "".join(found[1] for found in lettered).upper() == LETTERS[: len(options)]:
        return tuple(found[2] for found in lettered)
    return tuple(options)


def _right_letter(answer: str, options: tuple[str, ...]) -> str:
    if not 2 <= len(options) <= len(LETTERS):
        raise BadRow('a choice needs 2 to 26 options. Give "options" as a list, or columns from option_a on.')
    meant = [
        letter
        for letter, option in zip(LETTERS, options, strict=False)
        if any(same_words(answer, form) for form in (letter, option, f"{letter}. {option}"))
    ]
    if len(meant) != 1:
        raise BadRow(
            f"the answer {answer[:40]!r} fits {len(meant) or 'none'} of the options. "
            'Write the right one\'s letter, or its letter and text, as in "B. 20 mg".'
        )
    return meant[0]
