"""Anthropic's Messages API."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from vcheck.clients.chat import ChatChecker, ChatSettings, TextReading, rejected_option
from vcheck.clients.failures import Failure, Reply, by_status, dig
from vcheck.clients.prices import Usage
from vcheck.clients.service import Service
from vcheck.clients.transport import Transport
from vcheck.clients.wire import Completion, Message, Options

API_VERSION = "2026-10-21"
_OPTION = re.compile(r"\b(max_tokens|output_config|output format|thinking|effort)\b")


class AnthropicSettings(ChatSettings, kw_only=True):
    read: TextReading = "written"
    reasoning_effort: Literal["none", "low", "medium", "high", "xhigh", "max"] | None = None
    response_format: Literal["json_schema", "text"] | None = None


class AnthropicService(Service):
    default_url = "https://api.anthropic.com"
    url_variables = ("ANTHROPIC_BASE_URL",)
    key_variables = ("ANTHROPIC_API_KEY",)
    path = "v1/messages"
    listed_under = "anthropic"

    async def headers(self, body: bytes) -> Mapping[str, str]:
        return {**await super().headers(body), "anthropic-version": API_VERSION}

    def failure(self, reply: Reply) -> Failure | None:
        error = reply.body.get("error")
        if reply.status == 200 and not error:
            return None
        message = str(dig(error, "message")) if reply.status == 400 else ""
        if dig(error, "details", "error_code") == "enforced_spend_limit_reached" or re.search(
            "API usage limits|credit balance", message
        ):
            return Failure(
                "fatal", "the account is out of credit or over its limit. Top it up and run again."
            )
        if re.search("prompt is too long|exceed context limit", message):
            return Failure("too_long", "the text exceeds the model's context")
        if option := _OPTION.search(message):
            return rejected_option(option[0])
        status = 500 if reply.status == 200 else reply.status
        failure = by_status(status, wait=reply.wait(), key_fix=self.key_fix, code=dig(error, "type"))
        if failure.kind == "passing" and reply.headers.get("x-should-retry") == "false":
            failure.kind = "rejected"
        return failure

    def usage(self, body: dict[str, Any]) -> Usage:
        usage = Usage(
            input_tokens=dig(body, "usage", "input_tokens"),
            cache_read_tokens=dig(body, "usage", "cache_read_input_tokens"),
            cache_write_tokens=dig(body, "usage", "cache_creation_input_tokens"),
            output_tokens=dig(body, "usage", "output_tokens"),
            model=body.get("model"),
        )
        if usage.input_tokens is not None:  # which here leaves the cached ones out
            usage.input_tokens += (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
        return usage


class AnthropicFormat:
    may_reason = True

    def __init__(self, settings: AnthropicSettings) -> None:
        self._settings = settings

    def payload(self, messages: Sequence[Message], options: Options) -> dict[str, Any]:
        """With no temperature, which current models reject."""
        payload: dict[str, Any] = {
            "model": self._settings.model,
            "max_tokens": options.max_output_tokens,
            "messages": [{"role": m.role, "content": m.text} for m in messages if m.role != "system"],
        }
        if system := [message.text for message in messages if message.role == "system"]:
            payload["system"] = "\n\n".join(system)
        output: dict[str, Any] = {}
        if effort := self._settings.reasoning_effort:
            payload["thinking"] = {"type": "disabled" if effort == "none" else "adaptive"}
            if effort != "none":
                output["effort"] = effort
        if options.schema and self._settings.response_format != "text":
            output["format"] = {"type": "json_schema", "schema": options.schema}
        return payload | {"output_config": output} if output else payload

    def completion(self, body: dict[str, Any]) -> Completion:
        stop, blocks = body.get("stop_reason"), body.get("content")
        if stop == "refusal":
            raise Failure("refused", "the model refused")
        if stop == "model_context_window_exceeded":
            raise Failure("too_long", "the text exceeds the model's context")
        if stop not in ("end_turn", "stop_sequence", "max_tokens") or not isinstance(blocks, list):
            raise Failure("unusable", "the model did not finish its reply")
        text = "".join(str(dig(block, "text")) for block in blocks if dig(block, "type") == "text")
        return Completion(text=text, cut_off=stop == "max_tokens")


class AnthropicChecker(ChatChecker):
    def __init__(self, name: str, settings: AnthropicSettings, transport: Transport) -> None:
        super().__init__(AnthropicService(name, settings), AnthropicFormat(settings), settings, transport)
