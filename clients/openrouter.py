"""OpenRouter: OpenAI's chat completions, with its own errors, routing and bill."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from vcheck.clients.chat import ChatChecker, ChatSettings
from vcheck.clients.failures import Failure, Reply, dig
from vcheck.clients.openai import OpenAiService, chat_completion, chat_payload, rejected_option_in
from vcheck.clients.prices import Usage
from vcheck.clients.transport import Transport
from vcheck.clients.wire import Message, Options

_TOO_LONG = re.compile(
    "context_length_exceeded|maximum context length|prompt is too long|exceed context limit"
    "|exceeds the maximum number of tokens"
)


class OpenRouterSettings(ChatSettings, kw_only=True):
    provider: str | None = None


class OpenRouterService(OpenAiService):
    default_url = "https://openrouter.ai/api/v1"
    url_variables = ("OPENROUTER_BASE_URL",)
    key_variables = ("OPENROUTER_API_KEY",)
    listed_under = "openrouter"

    def failure(self, reply: Reply) -> Failure | None:
        """A failure after generation began comes as HTTP 200, with the real status in the error."""
        error = reply.body.get("error") or dig(reply.body, "choices", 0, "error")
        if reply.status == 200 and not error:
            broke_off = dig(reply.body, "choices", 0, "finish_reason") == "error"
            return Failure("passing", "the provider failed while answering") if broke_off else None
        code, about = dig(error, "code"), dig(error, "metadata")
        status = code if reply.status == 200 and isinstance(code, int) else reply.status
        message = f"{dig(error, 'message')} {dig(about, 'raw')}"
        held_for_requests_in_flight = dig(about, "limit_source") == "openrouter_in_flight_budget"
        if status == 402 and held_for_requests_in_flight and reply.wait() is not None:
            return Failure("throttled", "the requests in flight hold all the credit, HTTP 402", reply.wait())
        if status == 403 and (dig(about, "reasons") or dig(about, "flagged_input")):
            return Failure("refused", "OpenRouter's moderation refused")
        if status == 403 and "limit exceeded" in message:
            return Failure("fatal", "the key is over its spending limit. Raise the limit and run again.")
        if status == 400 and "not a valid model" in message:
            return Failure("fatal", "OpenRouter has no such model. Check `model`: it is VENDOR/MODEL.")
        if status == 404 and re.search("No (endpoints|allowed providers)", message):
            return Failure("fatal", "no provider takes this request. Check `model`, `provider` and `read`.")
        if status == 400 and _TOO_LONG.search(message):
            return Failure("too_long", "the text exceeds the model's context")
        if status == 400 and (rejected := rejected_option_in(message)):
            return rejected
        if status == 400 and "Reasoning is mandatory" in message:
            return Failure("fatal", "the model cannot answer without reasoning. Remove `reasoning_effort`.")
        return super().failure(Reply(reply.status, reply.headers, {"error": error}))

    def usage(self, body: dict[str, Any]) -> Usage:
        usage = super().usage(body)
        if usage.cost_usd is None or dig(body, "usage", "is_byok") is not True:
            return usage
        # With the user's own upstream key, `cost` is only OpenRouter's fee.
        upstream = Usage(cost_usd=dig(body, "usage", "cost_details", "upstream_inference_cost")).cost_usd
        total = None if upstream is None else usage.cost_usd + upstream
        return msgspec.structs.replace(usage, cost_usd=total)


class OpenRouterFormat:
    completion = staticmethod(chat_completion)

    def __init__(self, settings: OpenRouterSettings) -> None:
        self._settings = settings
        self.may_reason = settings.read != "logprobs"

    def payload(self, messages: Sequence[Message], options: Options) -> dict[str, Any]:
        settings = self._settings
        payload = chat_payload(settings.model, messages, options, settings.response_format or "json_object")
        payload |= {"max_tokens": options.max_output_tokens, "temperature": 0}
        if effort := settings.reasoning_effort:
            payload["reasoning"] = {"enabled": False} if effort == "none" else {"effort": effort}
        routing: dict[str, Any] = {}
        if settings.provider:
            routing |= {"order": [settings.provider], "allow_fallbacks": False}
        if options.top_logprobs:
            # Not for other requests: it would rule out every model that takes no temperature.
            routing["require_parameters"] = True
        return payload | {"provider": routing} if routing else payload


class OpenRouterChecker(ChatChecker):
    def __init__(self, name: str, settings: OpenRouterSettings, transport: Transport) -> None:
        super().__init__(OpenRouterService(name, settings), OpenRouterFormat(settings), settings, transport)
