"""A chat, apart from how any vendor spells it."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import msgspec


class Message(msgspec.Struct, gc=False):
    role: Literal["system", "user", "assistant"]
    text: str


class Options(msgspec.Struct, kw_only=True):
    max_output_tokens: int
    top_logprobs: int = 0
    schema: dict[str, Any] | None = None
    """Of the JSON object that the reply should be."""


class Completion(msgspec.Struct, kw_only=True, gc=False):
    text: str
    cut_off: bool
    alternatives: Any = None
    """For the first token, in the shape of OpenAI's `top_logprobs`."""

    @property
    def without_thinking(self) -> str:
        """The text after the `<think>` block that some servers leave in."""
        return self.text.rpartition("</think>")[2].strip()


class WireFormat(Protocol):
    """How one vendor spells a chat."""

    @property
    def may_reason(self) -> bool:
        """Whether the model may spend output tokens on thought before it answers."""

    def payload(self, messages: Sequence[Message], options: Options) -> dict[str, Any]: ...

    def completion(self, body: dict[str, Any]) -> Completion:
        """Raises a `Failure` where the model gave none."""
