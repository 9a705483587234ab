"""Work for a chat model other than judging an answer: the studies' writing, sorting and answering."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vcheck.clients.failures import Failure
from vcheck.clients.wire import Completion
from vcheck.manifests.checker import Verdict


@dataclass(frozen=True, kw_only=True)
class Task:
    """Instructions that go with each of many prompts."""

    name: str
    """A word or two for the progress display."""
    system: str
    max_output_tokens: int
    """For the reply itself. A model that thinks first is given more."""
    schema: dict[str, Any] | None = None
    """Of the JSON object wanted. Not every service enforces it, so `system` must describe it too."""
    parse: Callable[[str], object] | None = None
    """Raises `ValueError` at a reply of no use, which is then asked for again and never cached."""

    def read(self, completion: Completion) -> Verdict:
        text = completion.without_thinking
        if self.parse:
            try:
                self.parse(text)
            except ValueError:
                if completion.cut_off:
                    raise Failure("rejected", "the reply was cut off; raise `max_output_tokens`") from None
                raise Failure("unusable", "the reply is not in the form that was asked for") from None
        return Verdict(
            status="no_score", text=text, details={"cut_off": True} if completion.cut_off else None
        )


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema in the strict form that every vendor takes. Bounds on numbers are not part of it."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def first_object(text: str) -> dict[str, Any]:
    """The first JSON object in a reply, whatever prose or fences surround it, or a `ValueError`."""
    start = text.find("{")
    while start >= 0:
        try:
            found: dict[str, Any] = json.JSONDecoder().raw_decode(text, start)[0]
            return found
        except (ValueError, RecursionError):
            start = text.find("{", start + 1)
    raise ValueError("no JSON object")
