"""What `vcheck.rate` returns."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from vcheck.decisions.rate_wording import as_markdown, as_text
from vcheck.stats.decisions.rates import Interval
from vcheck.stats.decisions.traffic import LabelCounts

Decision = Literal["pass", "fail", "cannot_tell"]
Measure = Literal["rate", "flag_rate"]


@dataclass(frozen=True, kw_only=True)
class Version:
    rate: float | None
    """The hallucination rate; None without labels."""
    ci: Interval | None
    flag_rate: float
    flag_ci: Interval
    answers: int
    statuses: dict[str, int]
    labels: LabelCounts
    width_with_labels: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Change:
    """The new version minus the baseline."""

    measure: Measure
    delta: float
    ci: Interval
    matched_by: str | None
    matched: int


@dataclass(frozen=True, kw_only=True)
class Gate:
    kind: Literal["max", "margin"]
    measure: Measure
    limit: float
    decision: Decision
    more_needed: int | None = None
    """Labels, or for a flag rate answers, that would settle it; None if it is settled or none would."""


@dataclass(frozen=True, kw_only=True)
class Rating(Version):
    checker: str
    threshold: float
    baseline: Version | None
    change: Change | None
    gates: tuple[Gate, ...]
    notes: tuple[str, ...]

    @property
    def decision(self) -> Decision | None:
        """The worst of the gates'; None without a gate."""
        worst_first: tuple[Decision, ...] = ("fail", "cannot_tell", "pass")
        return min((gate.decision for gate in self.gates), key=worst_first.index, default=None)

    @property
    def passed(self) -> bool:
        return self.decision == "pass"

    def __bool__(self) -> bool:
        # Or `assert vcheck.rate(...)` could never fail.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {"v": 1, "decision": self.decision, **asdict(self, dict_factory=_with_lists)}

    def to_markdown(self) -> str:
        return as_markdown(self)

    def __str__(self) -> str:
        return as_text(self)


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
