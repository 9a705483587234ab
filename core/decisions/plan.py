"""A saved plan: one checker at a threshold, or a cheap one that passes its doubts to an expensive one."""

import math
from collections.abc import Sequence

from vcheck.decisions.recipe import Recipe
from vcheck.manifests.checker import Verdict


class Plan(Recipe, kw_only=True, tag="plan"):
    threshold: float
    """The last stage flags a score of this or more."""
    band: tuple[float, float] | None = None
    """The first of two stages clears a score below the one, and flags a score of the other or more."""

    def __post_init__(self) -> None:
        if len(self.members) != (2 if self.band else 1):
            raise ValueError("a plan has one of `members`, or two and a `band`")
        if not math.isfinite(self.threshold) or (self.band and not self.band[0] <= self.band[1]):
            raise ValueError("`threshold` must be a number, and `band` must rise")

    def wants_next(self, heard: Sequence[Verdict]) -> bool:
        score = heard[0].score
        return bool(
            self.band
            and super().wants_next(heard)
            and (score is None or self.band[0] <= score < self.band[1])
        )

    def decide(self, heard: Sequence[Verdict]) -> Verdict:
        """With no score from the last stage asked, it has none, and passes on that stage's status."""
        last, details = heard[-1], {"stage": len(heard)}
        if last.score is None:
            return Verdict(status=last.status, error=last.error, details=dict(details))
        cutoff = self.band[1] if self.band and len(heard) == 1 else self.threshold
        return Verdict(score=float(last.score >= cutoff), details=dict(details))
