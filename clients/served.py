"""What the open verifiers share: the user's own server, and the reading of label tokens."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from vcheck.clients.failures import Failure, dig
from vcheck.clients.openai import OpenAiService
from vcheck.clients.readings import label_masses
from vcheck.clients.remote import RemoteChecker
from vcheck.clients.service import Request
from vcheck.clients.settings import TokenSettings
from vcheck.clients.transport import Transport
from vcheck.manifests.checker import Family, Verdict


class ServedService(OpenAiService):
    """It speaks OpenAI's protocol, but has none of OpenAI's address, key or prices."""

    default_url = ""
    url_variables = ("VCHECK_VERIFIER_URL",)
    key_variables = ()
    listed_under = ""

    def check_set_up(self) -> None:
        self.base_url()
        super().check_set_up()


class ServedChecker(RemoteChecker):
    family: Family | None = "computed"
    max_tokens = 1
    usual_tokens = 1

    def __init__(self, name: str, settings: TokenSettings, transport: Transport) -> None:
        super().__init__(ServedService(name, settings), transport)
        self._options = {
            "model": settings.model,
            "temperature": 0,
            "max_tokens": self.max_tokens,
            "logprobs": True,
            "top_logprobs": 20,
        }

    def describe(self) -> Mapping[str, Any]:
        return self._options

    def read(self, choice: dict[str, Any]) -> Verdict:
        """The verdict in the reply's first choice, which has token probabilities."""
        raise NotImplementedError

    def chat(self, messages: Mapping[str, str], **template_arguments: Any) -> Request:
        """A request with a message for each role."""
        turns = [{"role": role, "content": inert(text)} for role, text in messages.items()]
        payload = {**self._options, "messages": turns}
        if template_arguments:
            payload["chat_template_kwargs"] = template_arguments
        texts = [*messages.values(), *(part["text"] for part in template_arguments.get("documents", ()))]
        return Request(
            payload=payload,
            read=partial(self._read_whole, sum(len(text.split()) for text in texts)),
            max_output_tokens=self.max_tokens,
            usual_output_tokens=self.usual_tokens,
        )

    def _read_whole(self, words_sent: int, body: dict[str, Any]) -> Verdict:
        choice = dig(body, "choices", 0)
        if not choice:
            raise Failure("passing", "the reply has no choices")
        if dig(choice, "finish_reason") == "content_filter" or dig(choice, "message", "refusal"):
            raise Failure("refused", "the model or its content filter refused")
        # A word takes at least a token. Ollama shortens a prompt without saying so.
        if 0 < (self.service.usage(body).input_tokens or 0) < words_sent:
            raise Failure("too_long", "the server read only part of the text")
        if not isinstance(dig(choice, "logprobs", "content", 0, "top_logprobs"), list):
            raise Failure("unusable", "the reply has no token probabilities")
        return self.read(choice)


def inert(text: str) -> str:
    """`<|` opens the control tokens of these models' chat templates."""
    return text.replace("<|", "&lt;|")


def label_probabilities(
    choice: dict[str, Any], labels: Sequence[str], lead_in: re.Pattern[str] | None = None
) -> dict[str, float]:
    """Each label's share of the first token, or of the token that follows the last match of `lead_in`."""
    tokens = choice["logprobs"]["content"]
    token = _token_after(lead_in, tokens) if lead_in else tokens[0]
    mass = label_masses(dig(token, "top_logprobs"), labels, _begins)
    total = sum(mass.values())
    return {label: part / total for label, part in mass.items()}


def _begins(label: str, word: str) -> bool:
    """A word may be split, as FAIL is into FA and IL. An option's letter is not the article "a"."""
    return word == label or (len(label) > 1 and word != "" and label.lower().startswith(word.lower()))


def _token_after(lead_in: re.Pattern[str], tokens: Sequence[Any]) -> Any:
    texts = [re.sub("[Ġ▁Ċ]", " ", str(dig(token, "token"))) for token in tokens]
    if matches := list(lead_in.finditer("".join(texts))):
        left = matches[-1].end()
        for token, text in zip(tokens, texts, strict=True):
            left -= len(text)
            if left < 0:
                return token
    return None
