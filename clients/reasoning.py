"""Three-way judges, which reason in the open and end on a label in square brackets."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from vcheck.clients.failures import Failure
from vcheck.clients.prompts import fill, wordings
from vcheck.clients.wire import Completion, Message
from vcheck.manifests.checker import CLASSES, Answer, Class, Verdict
from vcheck.manifests.errors import ConfigError

Style = Literal["direct", "zero-shot", "few-shot"]

EXAMPLES_VERSION = 1
# The three labels are those of Seo et al. 2025, so that models trained on them can be read.
LABELS: dict[Class, str] = {
    "faithful": "Attributable",
    "unsupported": "Not Attributable",
    "contradicted": "Contradictory",
}

_BRACKETED = re.compile(r"\[([^\[\]]*)\]")


class Example(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    contexts: list[str]
    answer: str
    reasoning: str
    verdict: Class
    question: str = ""

    @property
    def text(self) -> Answer:
        return Answer(question=self.question, contexts=tuple(self.contexts), answer=self.answer)

    def gives_away(self, answer: Answer) -> bool:
        return _words(self.answer) == _words(answer.answer) and _words(*self.contexts) == _words(
            *answer.contexts
        )


class _ExampleSet(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    version: int = EXAMPLES_VERSION
    examples: list[Example]


def worked_examples(file: str | None) -> list[Example]:
    """Those of a TOML file, or else the built-in nine."""
    table = _read_toml(file) if file else wordings("examples")
    if isinstance(version := table.get("version"), int) and version > EXAMPLES_VERSION:
        raise ConfigError(f"{file} is for a newer vcheck. Upgrade.")
    try:
        examples = msgspec.convert(table, _ExampleSet).examples
    except msgspec.ValidationError as error:
        raise ConfigError(
            f"{file}: {error}. Each [[examples]] table needs contexts, answer, reasoning and a verdict: "
            f"{', '.join(CLASSES)}."
        ) from None
    if not examples:
        raise ConfigError(f"{file} has no example. Add an [[examples]] table.")
    return examples


def template(style: Style) -> str:
    return f"{wordings('chat')['material']}\n\n{wordings('reasoning')[style]['request']}"


def lead(style: Style, examples: Sequence[Example] = ()) -> list[Message]:
    """The instructions, then each example as a turn of the chat."""
    table = wordings("reasoning")
    system = (table["labels"], table[style].get("steps"), wordings("chat")["guard"])
    messages = [Message("system", "\n\n".join(filter(None, system)))]
    for example in examples:
        messages.append(Message("user", fill(template(style), example.text)))
        messages.append(Message("assistant", reply(example.verdict, example.reasoning)))
    return messages


def reply(verdict: Class, reasoning: str = "") -> str:
    """What a judge should write."""
    return f"{reasoning.strip()}\n[{LABELS[verdict]}]".lstrip()


def class_named(text: str) -> Class | None:
    """The class in the last square brackets. It must be exact: one label contains another."""
    spans = _BRACKETED.findall(text)
    return next(
        (name for name, label in LABELS.items() if spans and _words(spans[-1]) == _words(label)), None
    )


def read_verdict(completion: Completion) -> Verdict:
    # A label in unfinished reasoning is a thought, not the verdict.
    if completion.cut_off:
        raise Failure("rejected", "the reply was cut off before its verdict; raise `max_output_tokens`")
    text = completion.without_thinking
    if not (found := class_named(text)):
        raise Failure("unusable", "the reply does not end on one of the three labels")
    classes: dict[str, float] = {name: float(name == found) for name in CLASSES}
    return Verdict(score=1 - classes["faithful"], classes=classes, text=text)


def _words(*texts: str) -> list[str]:
    return re.findall(r"[^\W_]+", " ".join(texts).casefold())


def _read_toml(file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(file).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}. Check `examples_file`.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}. Text values need quotes.") from None
