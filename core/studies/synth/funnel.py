"""The ways in which a chain falls short, in the order of the checks."""

from enum import StrEnum


class Drop(StrEnum):
    """The names, in lower case, are the report's keys."""

    NO_REPLY = "the writer's reply was refused, cut off or malformed"
    UNGROUNDED = "a quote, a fact or a number is not in its passage"
    DEAD_END = "no other document carries the chain on"
    NO_DISTRACTOR = "no related passage can replace the removed one"
    BAD_EDIT = "the contradiction is no small edit of the claim"
    NO_VERDICT = "the checker had no verdict to give"
    NOT_SUPPORTED = "the passages do not support the claim"
    SINGLE_HOP = "one passage alone supports the claim"
    FACT_REMAINS = "the removed fact is repeated in what remains"
    NOT_UNSUPPORTED = "without its passage the claim is not left open"
    NOT_CONTRADICTED = "the edited claim is not contradicted"
    DUPLICATE = "an earlier chain has the same claim or evidence"


class Dropped(Exception):
    def __init__(self, reason: Drop) -> None:
        self.reason = reason


class Unfinished(Exception):
    """A call failed or found no budget. That says nothing of the chain, and a rerun takes it up again."""
