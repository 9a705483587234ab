"""A chat model as a judge, or at a study's task, over any vendor's wire format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from vcheck.clients import reasoning
from vcheck.clients.failures import Failure
from vcheck.clients.prompts import Meaning, Wording, built_in_wording, fill, own_wording
from vcheck.clients.readings import read_logprobs, read_written, verdict_schema
from vcheck.clients.remote import RemoteChecker
from vcheck.clients.service import Request, Service
from vcheck.clients.settings import Count, TokenSettings
from vcheck.clients.tasks import Task
from vcheck.clients.transport import Transport
from vcheck.clients.wire import Completion, Message, Options, WireFormat
from vcheck.manifests.checker import Answer, Verdict
from vcheck.manifests.errors import ConfigError

TOP_LOGPROBS = 10
ROOM_TO_WRITE, USUALLY_WRITTEN = 256, 20
ROOM_TO_EXPLAIN = 1024
ROOM_TO_REASON, USUALLY_REASONED = 4096, 250

TextReading = Literal["written", "direct", "zero-shot", "few-shot"]


class ChatSettings(TokenSettings, kw_only=True):
    read: Literal["logprobs", TextReading] = "logprobs"
    wording: Literal["default", "plain", "reversed"] = "default"
    template_file: str | None = None
    examples_file: str | None = None
    yes_means: Meaning | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    max_output_tokens: Count | None = None
    response_format: Literal["json_schema", "json_object", "text"] | None = None


@dataclass(frozen=True, kw_only=True)
class Form:
    """What is sent with each text, and how the reply is read."""

    lead: Sequence[Message]
    template: str | None
    """None where the text is a whole prompt already."""
    options: Options
    usual_tokens: int
    read: Callable[[Completion], Verdict]
    facts: Mapping[str, str] = field(default_factory=dict)
    """What the identity needs beyond the request itself."""


class ChatChecker(RemoteChecker):
    def __init__(
        self, service: Service, wire: WireFormat, settings: ChatSettings, transport: Transport
    ) -> None:
        super().__init__(service, transport)
        self._wire, self._settings = wire, settings
        self.family = "untrained" if settings.read == "logprobs" else "written"
        self.task: Task | None = None
        """Set before `prepare`, it makes each answer's text a prompt, and each verdict's `text` the reply."""
        self._examples: Sequence[reasoning.Example] = ()

    def load(self) -> None:
        read = self._settings.read
        if self.task:
            self._form = self._task_form(self.task)
        elif self._settings.examples_file and read != "few-shot":
            raise ConfigError(
                f'{self.name}: `examples_file` goes with `read = "few-shot"`. Set or remove it.'
            )
        elif read == "logprobs":
            self._form = self._logprobs_form(self._wording("logprobs"))
        elif read == "written":
            self._form = self._written_form(self._wording("written"))
        else:
            self._form = self._three_way_form(read)
        if self._form.usual_tokens >= USUALLY_REASONED:
            self.usual_seconds = 4.0

    def describe(self) -> Mapping[str, Any]:
        return {
            "type": "chat",
            "version": 1,
            "model": self._settings.model,
            **self._form.facts,
            "request": self._payload(self._form.template or ""),
        }

    def requests(self, answer: Answer) -> list[Request] | Verdict:
        form = self._form
        if any(example.gives_away(answer) for example in self._examples):
            return Verdict(status="error", error="it is among the worked examples; take it out of those")
        return [
            Request(
                payload=self._payload(fill(form.template, answer) if form.template else answer.answer),
                read=self._read,
                max_output_tokens=form.options.max_output_tokens,
                usual_output_tokens=form.usual_tokens,
            )
        ]

    def _payload(self, prompt: str) -> dict[str, Any]:
        return self._wire.payload([*self._form.lead, Message("user", prompt)], self._form.options)

    def _read(self, body: dict[str, Any]) -> Verdict:
        return self._form.read(self._wire.completion(body))

    @property
    def _thinks(self) -> bool:
        return self._wire.may_reason and self._settings.reasoning_effort != "none"

    def _logprobs_form(self, wording: Wording) -> Form:
        if self._settings.reasoning_effort not in (None, "none"):
            raise ConfigError(
                f"{self.name}: a model that reasons first cannot be read by its first token. "
                'Set `read = "written"` or `reasoning_effort = "none"`.'
            )
        # OpenAI's reasoning models need a few tokens' room even with their reasoning off.
        room = self._settings.max_output_tokens or (16 if self._wire.may_reason else 1)
        return Form(
            lead=[Message("system", wording.system)],
            template=wording.template,
            options=Options(max_output_tokens=room, top_logprobs=TOP_LOGPROBS),
            usual_tokens=1,
            read=lambda completion: read_logprobs(completion.alternatives, wording.yes_means),
            facts={"read": "logprobs", "yes_means": wording.yes_means},
        )

    def _written_form(self, wording: Wording) -> Form:
        room = self._settings.max_output_tokens or (ROOM_TO_REASON if self._thinks else ROOM_TO_WRITE)
        return Form(
            lead=[Message("system", wording.system)],
            template=wording.template,
            options=Options(max_output_tokens=room, schema=verdict_schema(wording.verdicts)),
            usual_tokens=USUALLY_REASONED if self._thinks and room > ROOM_TO_WRITE else USUALLY_WRITTEN,
            read=partial(_read_whole_object, wording.yes_means),
            facts={"read": "written", "yes_means": wording.yes_means},
        )

    def _three_way_form(self, read: reasoning.Style) -> Form:
        settings = self._settings
        if settings.template_file or settings.yes_means or settings.wording != "default":
            raise ConfigError(
                f'{self.name}: `read = "{read}"` has a wording of its own. '
                "Remove `wording`, `template_file` and `yes_means`."
            )
        if read == "few-shot":
            self._examples = reasoning.worked_examples(settings.examples_file)
        room = (16 if read == "direct" else ROOM_TO_EXPLAIN) + ROOM_TO_REASON * self._thinks
        return Form(
            lead=reasoning.lead(read, self._examples),
            template=reasoning.template(read),
            options=Options(max_output_tokens=settings.max_output_tokens or room),
            usual_tokens=5 if read == "direct" and not self._thinks else USUALLY_REASONED,
            read=reasoning.read_verdict,
            facts={"read": read},
        )

    def _task_form(self, task: Task) -> Form:
        # The table's own limit was set with a short verdict in mind, so it can only add room.
        room = task.max_output_tokens + ROOM_TO_REASON * self._thinks
        return Form(
            lead=[Message("system", task.system)],
            template=None,
            options=Options(
                max_output_tokens=max(room, self._settings.max_output_tokens or 0), schema=task.schema
            ),
            usual_tokens=task.max_output_tokens // 3,
            read=task.read,
            facts={"read": "text"},
        )

    def _wording(self, read: Literal["logprobs", "written"]) -> Wording:
        settings = self._settings
        if settings.template_file is None:
            if settings.yes_means:
                raise ConfigError(
                    f"{self.name}: `yes_means` describes a `template_file`. Name one, or remove it."
                )
            return built_in_wording(settings.wording, read)
        if settings.wording != "default":
            raise ConfigError(f"{self.name} has both `wording` and `template_file`. Remove one.")
        return own_wording(settings.template_file, settings.yes_means or "faithful", read)


def _read_whole_object(yes_means: Meaning, completion: Completion) -> Verdict:
    # An object in the midst of unfinished prose may be a draft that the model would have taken back.
    if completion.cut_off and not (completion.text.lstrip().startswith("{") and "}" in completion.text):
        raise Failure("rejected", "the reply was cut off before its verdict; raise `max_output_tokens`")
    return read_written(completion.text, yes_means)


def rejected_option(option: str) -> Failure:
    """Every request has the same options, so none can succeed."""
    return Failure(
        "fatal",
        f"the model does not take the request's `{option}`. "
        "Check `read`, `reasoning_effort`, `response_format` and `max_output_tokens` in its table.",
    )
