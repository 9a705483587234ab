"""What one checker has done in a run."""

from collections import Counter
from dataclasses import dataclass, field

from vcheck.manifests.checker import BaseChecker, Verdict
from vcheck.manifests.errors import CheckerStopped


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    cached: int = 0
    passed_over: int = 0
    """Rows of data sets that the checker is not meant for."""
    spent_usd: float = 0.0
    """This run's known costs; cached verdicts add nothing."""
    unpriced: int = 0
    """Final verdicts of this run whose cost is unknown."""
    highest_score: float | None = None
    """None for a baseline, whose scores say too little to fail a build on."""
    errors: Counter[str] = field(default_factory=Counter)
    stopped: CheckerStopped | None = None

    def count(self, verdict: Verdict, cached: bool, checker: BaseChecker) -> None:
        self.statuses[verdict.status] += 1
        self.cached += cached
        if verdict.score is not None and checker.family != "baseline":
            self.highest_score = max(self.highest_score or 0.0, verdict.score)
        if verdict.status == "error" and not self.stopped:
            self.errors[verdict.error or "no reason given"] += 1

    @property
    def done(self) -> int:
        return sum(tuple(self.statuses.values()))  # a copy, as the display reads from another thread

    @property
    def unfinished(self) -> int:
        return self.statuses["error"] + self.statuses["skipped"]

    @property
    def could_not_start(self) -> bool:
        """Whether a fault of set-up, such as a wrong key, kept it from its first score."""
        return type(self.stopped) is CheckerStopped and not self.statuses["ok"]
