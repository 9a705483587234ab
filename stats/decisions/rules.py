"""Rules that flag answers, and what they do to labelled ones: the same as a saved plan does when it runs."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from vcheck.stats.decisions.labelled import Labelled

# An answer with nothing to check passes any threshold. One that cannot be checked goes to review.
_STANDS_FOR = {"no_score": -np.inf, "refused": np.inf, "too_long": np.inf, "empty": np.inf}
_HANDED_ON = ("no_score", "refused", "too_long")


@dataclass(frozen=True)
class Evidence:
    """Labelled answers. The tables are answers by checkers."""

    wrong: np.ndarray
    """Whether the answer is hallucinated."""
    clusters: np.ndarray
    scores: np.ndarray
    """Infinite for a final verdict without a score; NaN where a run has yet to give a verdict."""
    handed_on: np.ndarray
    """Whether, as a first stage, the checker leaves the answer to the second whatever the band."""
    costs: np.ndarray
    latencies: np.ndarray

    @classmethod
    def of(cls, labelled: Labelled, rows: np.ndarray) -> Self:
        statuses, scores = labelled.statuses[rows], labelled.scores[rows]
        for status, value in _STANDS_FOR.items():
            scores = scores.mask(statuses == status, value)
        # Only a scored answer shows a price: one that was never sent is free with any checker.
        costs, latencies = (
            table[rows].fillna(table[rows].where(statuses == "ok").mean()).to_numpy()
            for table in (labelled.costs, labelled.latencies)
        )
        answers = labelled.answers[rows]
        wrong, handed_on = answers["label"].to_numpy() == 1, statuses.isin(_HANDED_ON).to_numpy()
        return cls(wrong, answers["cluster"].to_numpy(), scores.to_numpy(), handed_on, costs, latencies)

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def heard(self, checkers: tuple[int, ...]) -> np.ndarray:
        """Where all have a verdict. To count a failed call as caught would flatter a rule that is rerun."""
        return np.asarray(~np.isnan(self.scores[:, checkers]).any(axis=1))

    def heard_by(self, checkers: tuple[int, ...]) -> Self:
        heard = self.heard(checkers)
        return self if heard.all() else self.only(heard)

    def has_both(self) -> bool:
        return bool(self.wrong.any() and not self.wrong.all())

    def weights(self, prevalence: float | None) -> np.ndarray:
        """Each answer's share of traffic in which `prevalence` is hallucinated."""
        if prevalence is None or not self.has_both():
            return np.full(len(self.wrong), 1 / len(self.wrong))
        bad = int(self.wrong.sum())
        return np.where(self.wrong, prevalence / bad, (1 - prevalence) / (len(self.wrong) - bad))


class Spend(NamedTuple):
    """The price, and the mean and percentiles of latency. NaN is unknown."""

    usd_per_1000: float
    mean: float
    p50: float
    p90: float
    p95: float

    def saves_on(self, other: Self) -> bool:
        """Whether it is clearly cheaper, or clearly faster and no dearer. An unknown price is the dearest."""
        own, theirs = (np.inf if np.isnan(each.usd_per_1000) else each.usd_per_1000 for each in (self, other))
        return bool(own < 0.8 * theirs or (own <= theirs and self.mean < 0.5 * other.mean))


class Rule(NamedTuple):
    checkers: tuple[int, ...]
    threshold: float
    band: tuple[float, float] | None = None

    def escalated(self, evidence: Evidence) -> np.ndarray:
        if self.band is None:
            return np.zeros(len(evidence.wrong), dtype=bool)
        first = evidence.scores[:, self.checkers[0]]
        within = (self.band[0] <= first) & (first < self.band[1])
        return np.asarray(within | evidence.handed_on[:, self.checkers[0]])

    def deciding_scores(self, evidence: Evidence) -> np.ndarray:
        first, last = (evidence.scores[:, self.checkers[stage]] for stage in (0, -1))
        return np.where(self.escalated(evidence), last, first)

    def flags(self, evidence: Evidence) -> np.ndarray:
        """An answer that goes to review for want of a score counts as flagged."""
        cutoffs = np.where(self.escalated(evidence), self.threshold, (self.band or [self.threshold])[-1])
        return np.asarray(self.deciding_scores(evidence) >= cutoffs)

    def spend(self, evidence: Evidence, prevalence: float | None) -> Spend:
        escalated, weights = self.escalated(evidence), evidence.weights(prevalence)
        costs, waits = (
            table[:, self.checkers[0]] + np.where(escalated, table[:, self.checkers[-1]], 0)
            for table in (evidence.costs, evidence.latencies)
        )
        order = np.argsort(waits)
        places = np.searchsorted(weights[order].cumsum(), np.array([0.5, 0.9, 0.95]) - 1e-9)
        quantiles = np.full(3, np.nan) if np.isnan(waits).any() else waits[order][places]
        return Spend(1000 * float(weights @ costs), float(weights @ waits), *quantiles.tolist())


@dataclass(frozen=True)
class Path:
    """Rules in steps. No cut-off ever falls, so each step flags only answers that the one before flags."""

    checkers: tuple[int, ...]
    thresholds: np.ndarray
    bands: np.ndarray | None = None
    """The lower cut-offs, and the upper ones."""

    def rule(self, step: int) -> Rule:
        band = None if self.bands is None else (float(self.bands[0, step]), float(self.bands[1, step]))
        return Rule(self.checkers, float(self.thresholds[step]), band)

    def reach(self, evidence: Evidence) -> np.ndarray:
        """How many of the steps flag each answer."""
        last = np.searchsorted(self.thresholds, evidence.scores[:, self.checkers[-1]], side="right")
        if self.bands is None:
            return last
        first = self.checkers[0]
        kept, flagged = (
            np.searchsorted(edge, evidence.scores[:, first], side="right") for edge in self.bands
        )
        return np.where(evidence.handed_on[:, first], last, np.maximum(flagged, np.minimum(kept, last)))

    def flagged(self, reach: np.ndarray) -> np.ndarray:
        """How many of these answers each step flags."""
        dropped = np.bincount(reach, minlength=len(self.thresholds) + 1).cumsum()[:-1]
        return np.asarray(len(reach) - dropped)


def cutoffs(scores: np.ndarray) -> np.ndarray:
    """The sorted scores, each rounded down to as few decimals as leave it above the next lower one."""
    values, places = np.unique(np.sort(scores[np.isfinite(scores)]), return_inverse=True)
    lower, short = np.append(-np.inf, values)[:-1], values
    for decimals in range(12, 1, -1):
        nearest = np.round(values, decimals)
        rounded = np.where(nearest <= values, nearest, np.round(nearest - 10.0**-decimals, decimals))
        short = np.where((lower < rounded) & (rounded <= values), rounded, short)
    return np.asarray(short[places])


def single_path(checker: int, evidence: Evidence) -> Path:
    return Path((checker,), np.unique(cutoffs(evidence.scores[:, checker])))
