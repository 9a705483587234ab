"""Google's Gemini API."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from vcheck.clients.chat import ChatChecker, ChatSettings, TextReading, rejected_option
from vcheck.clients.failures import Failure, Reply, by_status, dig, seconds
from vcheck.clients.prices import Usage
from vcheck.clients.service import Service
from vcheck.clients.transport import Transport
from vcheck.clients.wire import Completion, Message, Options

_OPTION = re.compile(
    r"thinking[ _]?(budget|level|config)?|max_?output_?tokens|response_?json_?schema|JSON mode"
    r"|Developer instruction|generation_?config[.\w]*",
    re.IGNORECASE,
)
_FILTERS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_TAKES_TEMPERATURE = re.compile(r"gemini-[12]\.|gemma")


class GeminiSettings(ChatSettings, kw_only=True):
    read: TextReading = "written"
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None

    def __post_init__(self) -> None:
        self.model = self.model.removeprefix("models/")


class GeminiService(Service):
    default_url = "https://generativelanguage.googleapis.com"
    url_variables = ("GOOGLE_GEMINI_BASE_URL",)
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    listed_under = "google"

    def __init__(self, name: str, settings: GeminiSettings) -> None:
        super().__init__(name, settings)
        self.path = f"v1beta/models/{settings.model}:generateContent"

    @cached_property
    def key_variable(self) -> str | None:
        """Google's key goes by two names, and a catalogue entry can give only one."""
        named = super().key_variable
        if named == "GEMINI_API_KEY" and self.at_vendor():
            return next(filter(os.environ.get, self.key_variables), named)
        return named

    async def headers(self, body: bytes) -> Mapping[str, str]:
        return {"x-goog-api-key": self.key} if self.key else {}

    def failure(self, reply: Reply) -> Failure | None:
        error = reply.body.get("error")
        if reply.status == 200 and not error:
            return None
        code, details = dig(error, "code"), _items(dig(error, "details"))
        status = reply.status if reply.status != 200 else code if isinstance(code, int) else 500
        quotas = [dig(each, "quotaId") for detail in details for each in _items(dig(detail, "violations"))]
        if any("PerDay" in str(quota) for quota in quotas):
            return Failure("fatal", "the day's quota is used up. Run again tomorrow, or raise the quota.")
        if any(dig(detail, "reason") == "API_KEY_INVALID" for detail in details):
            return Failure("fatal", f"the key was not accepted. {self.key_fix}")
        if status == 400 and (failure := _bad_request(error)):
            return failure
        delays = [seconds(str(dig(detail, "retryDelay")).removesuffix("s")) for detail in details]
        wait = next((delay for delay in delays if delay is not None), reply.wait())
        return by_status(status, wait=wait, key_fix=self.key_fix, code=dig(error, "status"))

    def usage(self, body: dict[str, Any]) -> Usage:
        counts = body.get("usageMetadata")
        usage = Usage(
            input_tokens=dig(counts, "promptTokenCount"),
            cache_read_tokens=dig(counts, "cachedContentTokenCount"),
            model=body.get("modelVersion"),
        )
        # A count of zero is left out of the reply.
        output = [dig(counts, name) or 0 for name in ("candidatesTokenCount", "thoughtsTokenCount")]
        if usage.input_tokens is not None and all(type(count) is int and count >= 0 for count in output):
            usage.output_tokens = sum(output)
        return usage


def _bad_request(error: Any) -> Failure | None:
    message = str(dig(error, "message"))
    if "exceeds the maximum number of tokens" in message:
        return Failure("too_long", "the text exceeds the model's context")
    if dig(error, "status") == "FAILED_PRECONDITION":
        return Failure("fatal", "the API is closed to this project or region. Check the project's billing.")
    if "unexpected model name format" in message:
        return Failure("fatal", "the model is unknown. Check `model`.")
    option = _OPTION.search(message)
    return rejected_option(option[0].strip()[:60]) if option else None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class GeminiFormat:
    may_reason = True

    def __init__(self, settings: GeminiSettings) -> None:
        self._settings = settings

    def payload(self, messages: Sequence[Message], options: Options) -> dict[str, Any]:
        contents = [
            {"role": "user" if message.role == "user" else "model", "parts": [{"text": message.text}]}
            for message in messages
            if message.role != "system"
        ]
        payload = {"contents": contents, "generationConfig": self._generation_config(options)}
        system = [{"text": message.text} for message in messages if message.role == "system"]
        return {"systemInstruction": {"parts": system}, **payload} if system else payload

    def _generation_config(self, options: Options) -> dict[str, Any]:
        settings = self._settings
        config: dict[str, Any] = {"maxOutputTokens": options.max_output_tokens}
        if _TAKES_TEMPERATURE.match(settings.model):
            config["temperature"] = 0
        if effort := settings.reasoning_effort:
            config["thinkingConfig"] = (
                {"thinkingBudget": 0} if effort == "none" else {"thinkingLevel": effort.upper()}
            )
        if options.schema and settings.response_format != "text":
            config["responseMimeType"] = "application/json"
            if settings.response_format != "json_object":
                config["responseJsonSchema"] = options.schema
        return config

    def completion(self, body: dict[str, Any]) -> Completion:
        candidate = dig(body, "candidates", 0)
        finish = dig(candidate, "finishReason")
        if dig(body, "promptFeedback", "blockReason") or finish in _FILTERS:
            raise Failure("refused", "the content filter refused")
        if finish not in ("STOP", "MAX_TOKENS"):
            raise Failure("unusable", "the model did not finish its reply")
        parts = _items(dig(candidate, "content", "parts"))
        text = "".join(str(dig(part, "text") or "") for part in parts if not dig(part, "thought"))
        return Completion(text=text, cut_off=finish == "MAX_TOKENS")


class GeminiChecker(ChatChecker):
    def __init__(self, name: str, settings: GeminiSettings, transport: Transport) -> None:
        super().__init__(GeminiService(name, settings), GeminiFormat(settings), settings, transport)
