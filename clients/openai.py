"""Any server that speaks OpenAI's chat completions."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal

import msgspec

from vcheck.clients.chat import ChatChecker, ChatSettings, rejected_option
from vcheck.clients.failures import Failure, Reply, by_status, dig
from vcheck.clients.prices import Usage
from vcheck.clients.service import Service
from vcheck.clients.transport import Transport
from vcheck.clients.wire import Completion, Message, Options
from vcheck.manifests.checker import Answer, Verdict

_NO_MONEY = re.compile(
    "insufficient_quota|credit_balance_exhausted|billing_not_active|(spend|usage)_limit_exceeded"
)
_TOO_LONG = re.compile("context_length_exceeded|exceed_context_size_error|maximum context length")
_OPTION = re.compile(
    r"\b(?:top_logprobs|logprobs|max_tokens|max_completion_tokens|reasoning_effort|response_format"
    r"|chat_template_kwargs)\b|^temperature$|(?<=')temperature(?=')"
)
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_NEVER_REASONS = re.compile(r"(ft:)?(chat)?gpt-[34]")


class OpenAiSettings(ChatSettings, kw_only=True):
    dialect: Literal["openai", "compatible"] | None = None
    chat_template_kwargs: dict[str, bool | int | str] | None = None


class OpenAiService(Service):
    default_url = "https://api.openai.com/v1"
    url_variables = ("OPENAI_BASE_URL",)
    key_variables: ClassVar[Sequence[str]] = ("OPENAI_API_KEY",)
    path = "chat/completions"
    listed_under = "openai"

    def failure(self, reply: Reply) -> Failure | None:
        error = reply.body.get("error")
        if reply.status == 200 and not error:
            return None
        code = dig(error, "code") or dig(error, "type")
        said = f"{dig(error, 'code')} {dig(error, 'type')}"
        if _NO_MONEY.search(said):
            return Failure(
                "fatal", "the account is out of credit or over its limit. Top it up and run again."
            )
        if _TOO_LONG.search(f"{said} {dig(error, 'message')}"):
            return Failure("too_long", "the text exceeds the model's context")
        status = reply.status if reply.status != 200 else code if isinstance(code, int) else 500
        return by_status(status, wait=reply.wait(), key_fix=self.key_fix, code=code)

    def usage(self, body: dict[str, Any]) -> Usage:
        return Usage(
            input_tokens=dig(body, "usage", "prompt_tokens"),
            cache_read_tokens=dig(body, "usage", "prompt_tokens_details", "cached_tokens"),
            cache_write_tokens=dig(body, "usage", "prompt_tokens_details", "cache_write_tokens"),
            output_tokens=dig(body, "usage", "completion_tokens"),
            cost_usd=dig(body, "usage", "cost"),
            model=body.get("model"),
            provider=body.get("provider"),
        )


class OpenAiChatService(OpenAiService):
    """Also tells a fault of the options, which every request shares, from a fault of one answer."""

    def failure(self, reply: Reply) -> Failure | None:
        if reply.body.get("object") == "error":  # older vLLM has no envelope
            reply = Reply(reply.status, reply.headers, {"error": reply.body})
        failure = super().failure(reply)
        if failure is None or failure.kind not in ("rejected", "passing"):
            return failure
        if (should_retry := reply.headers.get("x-should-retry")) in ("true", "false"):
            failure.kind = "passing" if should_retry == "true" else "rejected"
        if failure.kind == "passing":
            return failure
        error = reply.body.get("error")
        code, message = dig(error, "code"), str(dig(error, "message"))
        if code in ("content_filter", "content_policy_violation", "invalid_prompt"):
            return Failure("refused", "the content filter refused")
        if code == "model_not_found" or message == "invalid model ID":
            return Failure("fatal", "the model is unknown. Check `model`.")
        if "longer than the maximum model length" in message:
            return Failure("too_long", "the text exceeds the model's context")
        return rejected_option_in(str(dig(error, "param")), message) or failure


def rejected_option_in(*parts_of_an_error: str) -> Failure | None:
    if any("context" in part for part in parts_of_an_error):
        return None  # a prompt that leaves no room for `max_tokens` is one answer's fault
    named = next(filter(None, map(_OPTION.search, parts_of_an_error)), None)
    return rejected_option(named[0]) if named else None


def chat_payload(
    model: str, messages: Sequence[Message], options: Options, response_format: str
) -> dict[str, Any]:
    """The part that every dialect spells alike."""
    payload: dict[str, Any] = {
        "model": model,
        "messages": [{"role": message.role, "content": message.text} for message in messages],
    }
    if options.top_logprobs:
        payload |= {"logprobs": True, "top_logprobs": options.top_logprobs}
    if options.schema and response_format == "json_schema":
        schema = {"name": "reply", "strict": True, "schema": options.schema}
        payload["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif options.schema and response_format == "json_object":
        payload["response_format"] = {"type": "json_object"}
    return payload


def chat_completion(body: dict[str, Any]) -> Completion:
    choice = dig(body, "choices", 0)
    if not choice:
        raise Failure("passing", "the reply has no choices")
    if dig(choice, "finish_reason") == "content_filter" or dig(choice, "message", "refusal"):
        raise Failure("refused", "the model or its content filter refused")
    text = dig(choice, "message", "content")
    return Completion(
        text=text if isinstance(text, str) else "",
        cut_off=dig(choice, "finish_reason") == "length",
        alternatives=dig(choice, "logprobs", "content", 0, "top_logprobs"),
    )


class OpenAiFormat:
    completion = staticmethod(chat_completion)

    def __init__(self, settings: OpenAiSettings, service: Service) -> None:
        self._settings, self._service = settings, service

    @cached_property
    def _own_dialect(self) -> bool:
        if self._settings.dialect:
            return self._settings.dialect == "openai"
        return (self._service.url.host or "").endswith(_OPENAI_HOSTS)

    @cached_property
    def may_reason(self) -> bool:
        if self._own_dialect:
            return not _NEVER_REASONS.match(self._settings.model)
        # A server of one's own counts the room for the reply against a context that is often small.
        return self._settings.reasoning_effort not in (None, "none")

    def payload(self, messages: Sequence[Message], options: Options) -> dict[str, Any]:
        settings, own = self._settings, self._own_dialect
        # Not all of OpenAI's older models take a schema.
        usual_format = "json_object" if own and not self.may_reason else "json_schema"
        payload = chat_payload(settings.model, messages, options, settings.response_format or usual_format)
        payload["max_completion_tokens" if own else "max_tokens"] = options.max_output_tokens
        # OpenAI's reasoning models take a temperature, and give probabilities, only with their reasoning off.
        picky = own and self.may_reason
        effort = "none" if picky and options.top_logprobs else settings.reasoning_effort
        if effort:
            payload["reasoning_effort"] = effort
        if effort == "none" or not picky:
            payload["temperature"] = 0
        if settings.chat_template_kwargs:
            payload["chat_template_kwargs"] = settings.chat_template_kwargs
        return payload


class OpenAiChecker(ChatChecker):
    def __init__(self, name: str, settings: OpenAiSettings, transport: Transport) -> None:
        service = OpenAiChatService(name, settings)
        super().__init__(service, OpenAiFormat(settings, service), settings, transport)

    async def judge(self, answer: Answer) -> Verdict:
        """Ollama cuts an overlong prompt and says nothing. A longer one then counts just as many tokens."""
        verdict = await super().judge(answer)
        if not _perhaps_cut_by_ollama(answer, verdict):
            return verdict
        longer = await super().judge(msgspec.structs.replace(answer, answer=answer.answer + " and so on" * 4))
        if verdict.cost_usd is not None:
            verdict.cost_usd += longer.cost_usd or 0.0
        if longer.input_tokens is None and not longer.final:
            return msgspec.structs.replace(longer, cost_usd=verdict.cost_usd)
        if longer.input_tokens != verdict.input_tokens:
            return verdict
        reason = "Ollama cut the text to fit its context; raise OLLAMA_CONTEXT_LENGTH, then use --refresh"
        findings = dict.fromkeys(("score", "classes", "details", "text"))
        return msgspec.structs.replace(verdict, status="too_long", error=reason, **findings)


def _perhaps_cut_by_ollama(answer: Answer, verdict: Verdict) -> bool:
    """It keeps all or half of its context, give or take a few tokens, and that is usually a round size."""
    tokens = verdict.input_tokens
    if not tokens or '"system_fingerprint":"fp_ollama"' not in (verdict.raw or ""):
        return False
    size = sum(len(text.encode()) for text in (*answer.contexts, answer.question, answer.answer))
    return (tokens + 8) % 256 <= 16 or tokens < size / 4
