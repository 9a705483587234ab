"""A rate from a few labels and many scores (PPI++: Angelopoulos, Duchi & Zrnic, 2023), by cluster."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from vcheck.stats.basics import TOLERANCE
from vcheck.stats.inference import ALPHA, z_score

Interval = tuple[float, float]

FEW_POSITIVES = 10
_RANK_POWERS = (1, 3, 9)
_Z = z_score(1 - ALPHA / 2)
# A small sample may hold none of the checker's mistakes, so this many are imagined.
_UNSEEN_MISTAKES = 3


@dataclass(frozen=True)
class Outcomes:
    """One version of a system, with a value per answer in each array."""

    values: np.ndarray
    """1 or 0, and NaN outside the sample."""
    unknown: np.ndarray
    """Whether the answer belongs to the sample and could be either."""
    scores: np.ndarray
    """Between 0 and 1."""
    clusters: np.ndarray

    def assuming(self, value: int) -> Self:
        return replace(self, values=np.where(self.unknown, value, self.values))


@dataclass(frozen=True)
class _Fit:
    value: float
    variance: float
    labels_variance: float
    """Of the labels' own mean."""
    unexplained: float
    """The part of `labels_variance` that the scores do not account for."""
    labels: float
    clusters: float
    """How many clusters of equal size the labels are worth (Kish, 1965)."""
    answers: int
    spread: float
    """The variance of one label."""

    def resized(self, labels: int) -> Self:
        shrink = self.labels / labels
        explained = (self.labels_variance - self.unexplained) * self.labels / max(self.answers, labels)
        return replace(
            self,
            variance=self.unexplained * shrink + explained,
            labels=labels,
            clusters=self.clusters / shrink,
        )

    def rate_interval(self) -> Interval:
        """Wilson's, at the number of independent labels that would be as precise (Korn & Graubard, 1998)."""
        imagined = _UNSEEN_MISTAKES / self.labels
        worth = (self.spread + imagined) / (self.variance + imagined / self.clusters)
        worth *= (_t_score(self.labels) / _t_score(self.clusters)) ** 2
        rate, pull = min(max(self.value, 0), 1), _Z**2 / min(worth, max(self.answers, self.labels))
        reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = ((rate + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return max(min(low, rate), 0.0), min(max(high, rate), 1.0)

    def change_interval(self) -> Interval:
        # Where no pair differs, the second term is the share of differing ones that could have been missed.
        reach = math.hypot(_t_score(self.clusters) * math.sqrt(self.variance), _Z**2 / self.clusters)
        change = min(max(self.value, -1), 1)
        return max(change - reach, -1.0), min(change + reach, 1.0)


@dataclass(frozen=True)
class Share:
    """A rate, or its change from a baseline. The interval holds whatever the unknown outcomes are."""

    value: float
    lowest: _Fit
    highest: _Fit
    is_change: bool

    @property
    def labels(self) -> int:
        """In the version that has fewer."""
        return int(self.lowest.labels)

    def interval(self, labels: int | None = None) -> Interval:
        """At 95%. With `labels`, what it would be with so many, if they looked like the present ones."""
        fits = [fit.resized(labels) if labels else fit for fit in (self.lowest, self.highest)]
        ends = [end for f in fits for end in (f.change_interval() if self.is_change else f.rate_interval())]
        return min(*ends, self.value), max(*ends, self.value)

    def labels_to_settle(self, limit: float, most: int) -> int | None:
        """About how many more would put the interval on one side of `limit`; None if `most` in all don't."""
        labels = self.labels
        while labels < most:
            labels = min(math.ceil(labels * 1.05), most)
            low, high = self.interval(labels)
            if not low <= limit <= high:
                return labels - self.labels
        return None


def estimate_rate(outcomes: Outcomes) -> Share:
    return _estimate([outcomes])


def estimate_change(new: Outcomes, old: Outcomes) -> Share:
    """Answers of the two that share a cluster number are paired by that alone, be it all, some or none."""
    return _estimate([new, old])


def _estimate(versions: Sequence[Outcomes]) -> Share:
    fit, versions = min(
        ((_fit(way), way) for way in _readings(versions)), key=lambda pair: pair[0].unexplained
    )
    lowest = highest = fit
    if any(version.unknown.any() for version in versions):
        lowest, highest = (
            _fit([version.assuming(value) for version, value in zip(versions, values, strict=False)])
            for values in ((0, 1), (1, 0))
        )
    is_change = len(versions) > 1
    return Share(min(max(fit.value, -1.0 if is_change else 0.0), 1.0), lowest, highest, is_change)


def _readings(versions: Sequence[Outcomes]) -> Iterator[Sequence[Outcomes]]:
    """The scores, and powers of their ranks: scores that crowd at one end fit a straight line badly."""
    yield versions
    # With few of either class, the best of several would fit by luck.
    if all(min((v.values == 0).sum(), (v.values == 1).sum()) >= FEW_POSITIVES for v in versions):
        ranks = [_ranks(version.scores) for version in versions]
        for power in _RANK_POWERS:
            yield [
                replace(version, scores=rank**power) for version, rank in zip(versions, ranks, strict=True)
            ]


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Between 0 and 1; tied scores share their middle rank."""
    _, place, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[place] / len(scores))


def _fit(versions: Sequence[Outcomes]) -> _Fit:
    """The labels' mean, moved by how far the sample's scores lie from all; a second version is subtracted."""
    size = max(version.clusters.max() for version in versions) + 1
    means, errors = np.zeros(3), np.zeros((3, size))
    counts = []
    for sign, version in zip((1, -1), versions, strict=False):
        drawn = ~np.isnan(version.values)
        parts = [(version.values, drawn), (version.scores, drawn), (version.scores, np.ones_like(drawn))]
        for row, (values, among) in enumerate(parts):
            mean = values[among].mean()
            means[row] += sign * mean
            errors[row] += (
                sign * np.bincount(version.clusters[among], values[among] - mean, size) / among.sum()
            )
        sizes = np.bincount(version.clusters[drawn])
        counts.append((int(sizes.sum()), len(drawn), float(sizes.sum() ** 2 / (sizes @ sizes))))

    (labels, answers, _), clusters = min(counts), min(count[2] for count in counts)
    of_labels, of_sample, of_all = errors
    slope = of_labels @ of_sample / (of_sample @ of_sample) if of_sample @ of_sample > 1e-18 else 0.0
    # PPI++'s lambda, kept between 0 and 1, is this weight times the share of unlabelled answers.
    weight = min(max(slope, 0.0), answers / max(answers - labels, 1))
    residual = of_labels - weight * of_sample
    return _Fit(
        value=float(means[0] + weight * (means[2] - means[1])),
        variance=float(np.square(residual + weight * of_all).sum()),
        labels_variance=float(of_labels @ of_labels),
        unexplained=float(residual @ residual),
        labels=labels,
        clusters=clusters,
        answers=answers,
        spread=float(np.nanvar(versions[0].values)),
    )


def _t_score(count: float) -> float:
    return float(stdtrit(max(count - 1, 1), 1 - ALPHA / 2))


def chance_of_draw(scores: np.ndarray, drawn: np.ndarray, clusters: np.ndarray) -> float:
    """The p-value for the scores of `drawn` lying as high or low, or as spread, as those of a random draw."""
    ranks = _ranks(scores)
    tests = [_rank_test(values, drawn, clusters) for values in (ranks, np.abs(ranks - 0.5))]
    return min(1.0, len(tests) * min(tests))


def _rank_test(values: np.ndarray, drawn: np.ndarray, clusters: np.ndarray) -> float:
    if np.ptp(values) < TOLERANCE:
        return 1.0
    values, weights = values - values.mean(), drawn - drawn.mean()

    def within_clusters(column: np.ndarray) -> float:
        """The sum of products over all pairs of answers in a cluster."""
        return float(np.square(np.bincount(clusters, column)).sum() - column @ column)

    covariance = within_clusters(values) / max(within_clusters(np.ones(len(values))), 1)
    expected = values.var() * (weights @ weights) + covariance * within_clusters(weights)
    # The first is too small when the draw holds many rare scores, the second when it holds none.
    variance = max(expected, np.square(np.bincount(clusters, values * weights)).sum())
    return math.erfc(abs(values @ weights) / math.sqrt(2 * variance)) if variance > 0 else 1.0
