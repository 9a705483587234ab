"""Which steps of a path provably meet the targets, by exact binomial tests on one answer per cluster.

Learn then Test (Angelopoulos et al., 2021), with fixed-sequence testing along the path.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from vcheck.stats.decisions.rules import Evidence, Path, Spend
from vcheck.stats.errors import StatsError

RISK = 0.05
"""The chance that any of the promises made at once is false."""


@dataclass(frozen=True, kw_only=True)
class Targets:
    max_missed: float | None = None
    min_precision: float | None = None
    prevalence: float | None = None
    max_cost: float | None = None
    max_latency: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            flag = "--" + name.replace("_", "-")
            if value is None:
                continue
            if name in ("max_cost", "max_latency"):
                if not 0 <= value < math.inf:
                    raise StatsError(f"{flag} is {value:g}. Give a number that is 0 or more.")
            elif not 0 < value < 1:
                raise StatsError(f"{flag} is {value:g}. Give a share above 0 and below 1, like 0.1 or 10%.")

    @property
    def promises(self) -> int:
        return (self.max_missed is not None) + (self.min_precision is not None)

    def affords(self, spend: Spend) -> bool:
        """What is unknown is not within a cap."""
        caps = (self.max_cost, spend.usd_per_1000), (self.max_latency, spend.p95)
        return all(cap is None or amount <= cap * (1 + 1e-9) for cap, amount in caps)

    def loss(self, missed: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        """What a good rule keeps low: the error that no promise bounds."""
        if self.max_missed is not None:
            return false_alarms
        return missed if self.min_precision is not None else missed + false_alarms


def lower_bound(count: np.ndarray, total: np.ndarray | float, risk: float) -> np.ndarray:
    """Clopper and Pearson's (1934) one-sided bound on a rate."""
    bound = betaincinv(np.maximum(count, 1e-9), total - count + 1, risk)
    return np.asarray(np.where(count > 0, bound, 0.0))


def precision_at(prevalence: float | np.ndarray, caught: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """Bayes' rule, from the two rates. NaN where nothing is flagged."""
    with np.errstate(invalid="ignore"):
        return np.asarray(prevalence * caught / (prevalence * caught + (1 - prevalence) * false_alarms))


def one_per_cluster(clusters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Positions drawn at random. Going by value makes the draw the same when every row is there twice."""
    order = np.lexsort((values, clusters))
    _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    offsets = (np.random.default_rng(0).random(len(sizes)) * sizes).astype(int)
    return np.asarray(order[starts + offsets])


class Counts(NamedTuple):
    """What each step of a path flags, of one hallucinated, one faithful and one of any answer per cluster."""

    caught: np.ndarray
    hallucinated: float
    false_alarms: np.ndarray
    faithful: float
    right_flags: np.ndarray
    flags: np.ndarray

    @classmethod
    def of(cls, path: Path, evidence: Evidence) -> Self:
        evidence = evidence.heard_by(path.checkers)
        reach, wrong, clusters = path.reach(evidence), evidence.wrong, evidence.clusters
        bad, good = (reach[rows][one_per_cluster(clusters[rows], reach[rows])] for rows in (wrong, ~wrong))
        either = one_per_cluster(clusters, 2 * reach + wrong)
        right, flags = path.flagged(reach[either][wrong[either]]), path.flagged(reach[either])
        return cls(path.flagged(bad), len(bad), path.flagged(good), len(good), right, flags)

    def times(self, factor: float) -> Self:
        scaled: list[Any] = [np.multiply(factor, count) for count in self]
        return type(self)(*scaled)

    def most_missed(self, risk: float) -> np.ndarray:
        return np.asarray(1 - lower_bound(self.caught, self.hallucinated, risk))

    def least_precision(self, prevalence: float | None, risk: float) -> np.ndarray:
        if prevalence is None:
            return lower_bound(self.right_flags, self.flags, risk)
        passed = lower_bound(self.faithful - self.false_alarms, self.faithful, risk / 2)
        return precision_at(prevalence, 1 - self.most_missed(risk / 2), 1 - passed)

    def meets(self, targets: Targets, risk: float) -> np.ndarray:
        """Step by step, each as if it were the only one tested."""
        met = np.ones(len(self.caught), dtype=bool)
        if targets.max_missed is not None:
            met &= self.most_missed(risk / targets.promises) <= targets.max_missed
        if targets.min_precision is not None:
            met &= self.least_precision(targets.prevalence, risk / targets.promises) >= targets.min_precision
        return met


def certified(path: Path, design: Evidence, proof: Evidence, targets: Targets, risk: float) -> np.ndarray:
    """The steps that all meet the targets, but for a chance of `risk`.

    Misses only grow along a path, so testing every step costs no more than testing one. Precision may rise
    and fall, so its tests go down from a step chosen on `design`, and stop at the first that fails. For them,
    and for a cascade, the path must owe nothing to `proof`.
    """
    counts = Counts.of(path, proof)
    steps = np.ones(len(path.thresholds), dtype=bool)
    if targets.max_missed is not None:
        steps &= counts.most_missed(risk / targets.promises) <= targets.max_missed
    if targets.min_precision is not None:
        start = _surest_step(Counts.of(path, design), targets)
        passed = counts.least_precision(targets.prevalence, risk / targets.promises) >= targets.min_precision
        steps[: start + 1] &= np.logical_and.accumulate(passed[start::-1])[::-1]
        steps[start + 1 :] = False
    return steps


def _surest_step(counts: Counts, targets: Targets) -> int:
    if targets.max_missed is None:
        return int(counts.least_precision(targets.prevalence, RISK).argmax())
    # No later step is likely to keep the promise on misses, and the earlier ones are less precise.
    return max(int((counts.caught >= (1 - 1.5 * targets.max_missed) * counts.hallucinated).sum()) - 1, 0)


def fewest_hallucinated(max_missed: float, risk: float) -> int:
    """How many clusters with a hallucinated answer it takes to promise this, if none of them is missed."""
    return math.ceil(math.log(risk) / math.log1p(-max_missed))
