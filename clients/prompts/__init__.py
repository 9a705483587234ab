"""The wordings put to judges, kept as data, and the way users' text is set into them."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from vcheck.manifests.checker import Answer
from vcheck.manifests.errors import ConfigError, suggestion

Reading = Literal["logprobs", "written"]
Meaning = Literal["faithful", "hallucinated"]

_PLACEHOLDER = re.compile(r"\{(contexts|question|answer)\}")
_LIKE_A_PLACEHOLDER = re.compile(r"\{+ *([A-Za-z_]\w*) *\}+")
_OWN_TAG = re.compile(r"<(?=\s*/?\s*(?:passages?|question|answer)\b|\|)", re.IGNORECASE)


@dataclass(frozen=True)
class Wording:
    """What a chat judge is asked."""

    system: str
    template: str
    yes_means: Meaning
    verdicts: tuple[str, ...]
    """The words that a written verdict chooses from."""


@cache
def wordings(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))


def built_in_wording(name: str, read: Reading) -> Wording:
    chat = wordings("chat")
    return _wording(chat[name], f"{chat['material']}\n\n{chat[name]['question']} ", read)


def own_wording(file: str, yes_means: Meaning, read: Reading) -> Wording:
    return _wording(wordings("chat")["own"] | {"yes_means": yes_means}, f"{_read_template(file)}\n\n", read)


def _wording(table: dict[str, Any], question: str, read: Reading) -> Wording:
    table = wordings("chat")["shared"] | table
    system = f"{table['rubric']} {wordings('chat')['guard']}"
    return Wording(system, question + table[read], table["yes_means"], tuple(table["verdicts"]))


def _read_template(file: str) -> str:
    try:
        template = Path(file).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}. Check `template_file`.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    for found in _LIKE_A_PLACEHOLDER.finditer(template):
        if not _PLACEHOLDER.fullmatch(found[0]):
            line = template.count("\n", 0, found.start()) + 1
            advice = suggestion(f"{{{found[1]}}}", ("{contexts}", "{question}", "{answer}"))
            raise ConfigError(f"{file}, line {line}: {found[0]} is not a placeholder. {advice}")
    for needed in ("{contexts}", "{answer}"):
        if needed not in template:
            raise ConfigError(f"{file} has no {needed}. Put it where the judge should read that text.")
    return template.strip()


def fill(template: str, answer: Answer) -> str:
    """Set the text into `template`, each part between tags that it cannot close."""
    passages = "\n".join(tagged("passage", context) for context in answer.contexts)
    parts = {
        "contexts": f"<passages>\n{passages}\n</passages>",
        "question": tagged("question", answer.question),
        "answer": tagged("answer", answer.answer),
    }
    # One pass, so that braces in the text are never taken for placeholders.
    return _PLACEHOLDER.sub(lambda match: parts[match[1]], template)


def tagged(tag: str, text: str) -> str:
    """Users' text between tags that it cannot close. `<|` opens the control tokens of most chat templates."""
    inert = _OWN_TAG.sub("&lt;", text)
    if tag not in ("passage", "question", "answer"):
        inert = re.sub(rf"<(?=\s*/?\s*{tag}\b)", "&lt;", inert, flags=re.IGNORECASE)
    return f"<{tag}>\n{inert}\n</{tag}>"
