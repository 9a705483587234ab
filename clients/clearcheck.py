"""ClearCheck (Seo et al. 2025), which gives a three-way label at once, or after reasoning."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from vcheck.clients.makers_prompt import PromptedChecker, PromptSettings
from vcheck.clients.openai import chat_completion
from vcheck.clients.reasoning import LABELS, read_verdict
from vcheck.clients.served import label_probabilities
from vcheck.clients.service import Request
from vcheck.clients.transport import Transport
from vcheck.manifests.checker import Answer, Verdict

PLACEHOLDERS = ("{DOCUMENT_PLACEHOLDER}", "{STATEMENT_PLACEHOLDER}")
PROMPT_NAMES = {"direct": "CLEARCHECK_DIRECT", "reasoning": "CLEARCHECK_COT"}

_FIELD = re.compile("|".join(map(re.escape, PLACEHOLDERS)))


class ClearCheckSettings(PromptSettings, kw_only=True):
    model: str = "just1nseo/ClearCheck-8B"
    form: Literal["direct", "reasoning"] = "direct"


class ClearCheckChecker(PromptedChecker):
    repository = "just1nseo/ClearCheck-8B"
    prompt_file = "data/templates.py"
    other_source = (
        "https://raw.githubusercontent.com/just1nseo/verifying-the-verifiers/"
        "95e7b7de127283a2f11ba9a450e17ff3ec7c350b/data/templates.py"
    )
    reads_question = False

    def __init__(self, name: str, settings: ClearCheckSettings, transport: Transport) -> None:
        self._form = settings.form
        if self._form == "reasoning":
            self.max_tokens, self.usual_tokens, self.usual_seconds = 1024, 150, 2.3
            self.family = "written"
        super().__init__(name, settings, transport)

    def take_prompt(self, text: str, suffix: str) -> None:
        name = PROMPT_NAMES[self._form]
        if suffix == ".py":
            found = re.search(rf'^{name} = f"""(?:\\\n)?(.*?)"""', text, re.DOTALL | re.MULTILINE)
            text = found[1] if found else ""
        if not all(placeholder in text for placeholder in PLACEHOLDERS):
            raise ValueError(f"the file holds no prompt {name} with {' and '.join(PLACEHOLDERS)}")
        self.prompt = text

    def describe(self) -> Mapping[str, Any]:
        return {"type": "clearcheck", "version": 1, "form": self._form, **super().describe()}

    def requests(self, answer: Answer) -> list[Request]:
        fields = dict(zip(PLACEHOLDERS, ("\n".join(answer.contexts), answer.answer), strict=True))
        return [self.chat({"user": _FIELD.sub(lambda field: fields[field[0]], self.prompt)})]

    def read(self, choice: dict[str, Any]) -> Verdict:
        if self._form == "reasoning":
            return read_verdict(chat_completion({"choices": [choice]}))
        first_words = {label.split()[0]: name for name, label in LABELS.items()}
        shares = label_probabilities(choice, list(first_words))
        classes: dict[str, float] = {first_words[word]: share for word, share in shares.items()}
        return Verdict(score=1 - classes["faithful"], classes=classes)
