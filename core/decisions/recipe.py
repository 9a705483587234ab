"""What every saved checker's file has: a version, its members, and a rule over their verdicts."""

from collections.abc import Sequence
from typing import Any

import msgspec

from vcheck.manifests.checker import Verdict

RECIPE_VERSION = 1
TRACE_LENGTH = 10


class Member(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    checker: str
    """As `-c` takes it."""
    checker_hash: str | None = None
    """That of the scores which the rule was made from."""


class Recipe(msgspec.Struct, kw_only=True, tag_field="type", forbid_unknown_fields=True):
    """A subclass checks its numbers in `__post_init__`, raising a `ValueError` that names the field."""

    v: int = RECIPE_VERSION
    members: list[Member]
    about: dict[str, Any] = {}
    """For the reader: how it was made and how it did. It changes no verdict."""
    made_from: str | None = None
    """The dev answers, if known: the start of each one's `question_hash` or `text_hash`, between spaces."""

    def wants_next(self, heard: Sequence[Verdict]) -> bool:
        """Whether to ask the next member, after these final verdicts of the earlier ones."""
        return heard[-1].status != "empty"

    def decide(self, heard: Sequence[Verdict]) -> Verdict:
        """From the final verdicts of the members that were asked. Their cost and latency are added to it."""
        raise NotImplementedError

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
