"""A saved blend: a logistic regression on its members' scores."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec

from vcheck.decisions.recipe import Recipe
from vcheck.manifests.checker import Verdict

_CLIP = 1e-6
Unscored = Literal["no_score", "refused", "too_long", "empty", "missing"]


class Term(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What one member adds to the log-odds: `weight` times the distance of its score from `centre`."""

    scale: Literal["logit", "linear"]
    centre: float
    weight: float
    unscored: dict[Unscored, float] = {}
    """What it adds when it has no score, by status. Any other status adds nothing, like an average score."""

    def log_odds(self, verdict: Verdict) -> float:
        if (value := verdict.score) is None:
            return sum(added for status, added in self.unscored.items() if status == verdict.status)
        if self.scale == "logit":
            value = min(max(value, _CLIP), 1 - _CLIP)
            value = math.log(value / (1 - value))
        return self.weight * (value - self.centre)


class Blend(Recipe, kw_only=True, tag="blend"):
    terms: list[Term]
    """Parallel to `members`."""
    intercept: float

    def __post_init__(self) -> None:
        if not self.members or len(self.terms) != len(self.members):
            raise ValueError("a blend has at least one of `members`, and one of `terms` for each")

    def wants_next(self, heard: Sequence[Verdict]) -> bool:
        # Even after `empty`, which an imported score says of a row that the others can check.
        return True

    def decide(self, heard: Sequence[Verdict]) -> Verdict:
        if all(verdict.score is None for verdict in heard):
            # `no_score` counts as not flagged, so it must not hide another member's failure.
            cause = next((verdict for verdict in heard if verdict.status != "no_score"), heard[0])
            return Verdict(status=cause.status, error=cause.error, details={"fitted": True})
        log_odds = self.intercept + sum(map(Term.log_odds, self.terms, heard))
        odds = math.exp(-abs(log_odds))
        return Verdict(score=(1 if log_odds >= 0 else odds) / (1 + odds), details={"fitted": True})
