"""Stacking (Wolpert, 1992): one probability from several checkers' scores, cross-fitted by cluster."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from vcheck.stats.decisions.logistic import logit, probability, regress, total_loss

FOLDS = 5
CLIP = 1e-6
# The weakest still keeps the weights finite when a checker separates the classes.
PENALTIES = (1000.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1)
_SCALE_PENALTY = 1.0

Scale = Literal["logit", "linear"]


class Evidence(NamedTuple):
    """Labelled answers. `scores` and `statuses` have a column per checker."""

    scores: np.ndarray
    statuses: np.ndarray
    labels: np.ndarray
    clusters: np.ndarray

    def where(self, mask: np.ndarray) -> "Evidence":
        return Evidence(*(field[mask] for field in self))


@dataclass(frozen=True)
class Reading:
    """How one checker's verdicts become features: a standard score, and a mark per way of having none."""

    scale: Scale
    centre: float
    spread: float
    unscored: tuple[str, ...]

    @classmethod
    def learn(cls, scores: np.ndarray, statuses: np.ndarray, labels: np.ndarray) -> Self:
        """The logit suits a probability. A share or a rating that reaches 0 or 1 often fits better as is."""
        known = ~np.isnan(scores)
        unscored = tuple(sorted(set(statuses[~known])))
        if not varies(scores):
            return cls("linear", 0.0, np.inf, unscored)
        scales: list[Scale] = ["logit", "linear"]
        in_range = scores[known].min() >= 0 and scores[known].max() <= 1
        readings = [
            cls(scale, float(values.mean()), float(values.std()), unscored)
            for scale in scales
            if varies(values := _on_scale(scores[known], scale)) and (in_range or scale == "linear")
        ]

        def misfit(reading: Self) -> float:
            features = reading.features(scores, statuses)
            return total_loss(features, labels, regress(features, labels, _SCALE_PENALTY))

        # Two values fit the same on either scale, and rounding must not make the choice.
        return readings[-1] if len(np.unique(scores[known])) == 2 else min(readings, key=misfit)

    def features(self, scores: np.ndarray, statuses: np.ndarray) -> np.ndarray:
        standard = np.nan_to_num((_on_scale(scores, self.scale) - self.centre) / self.spread)
        return np.column_stack([standard, *(statuses == status for status in self.unscored)])


@dataclass(frozen=True)
class Stack:
    readings: tuple[Reading, ...]
    weights: tuple[tuple[float, ...], ...]
    """Per checker, of its features."""
    intercept: float
    penalty: float

    @classmethod
    def learn(cls, train: Evidence, prevalence: float | None = None) -> Self:
        columns = list(zip(train.scores.T, train.statuses.T, strict=True))
        readings = tuple(Reading.learn(*column, train.labels) for column in columns)
        blocks = [reading.features(*column) for reading, column in zip(readings, columns, strict=True)]
        features = np.hstack(blocks)
        penalty = _best_penalty(features, train.labels, folds(train))
        intercept, *flat = regress(features, train.labels, penalty).tolist()
        weights = np.split(np.array(flat), np.cumsum([block.shape[1] for block in blocks])[:-1])
        stack = cls(readings, tuple(tuple(own.tolist()) for own in weights), intercept, penalty)
        if prevalence is None:
            return stack
        # Saerens, Latinne & Decaestecker (2002)
        return replace(stack, intercept=intercept + float(logit(prevalence) - logit(train.labels.mean())))

    def scores(self, evidence: Evidence) -> np.ndarray:
        """NaN where no checker has a score."""
        log_odds = np.full(len(evidence.scores), self.intercept)
        for at, (reading, weights) in enumerate(zip(self.readings, self.weights, strict=True)):
            # Not a matrix product, whose rounding can differ between equal rows and so break ties.
            log_odds += (reading.features(evidence.scores[:, at], evidence.statuses[:, at]) * weights).sum(1)
        return np.where(np.isnan(evidence.scores).all(axis=1), np.nan, probability(log_odds))


def out_of_fold(train: Evidence, prevalence: float | None = None) -> np.ndarray:
    """Each answer's score from a stack that saw nothing of its cluster."""
    scores, fold = np.empty(len(train.labels)), folds(train)
    for held in (fold == number for number in range(FOLDS)):
        scores[held] = Stack.learn(train.where(~held), prevalence).scores(train.where(held))
    return scores


def folds(train: Evidence) -> np.ndarray:
    """Whole clusters, shuffled and then dealt out by their share of hallucinations, so folds are alike."""
    cluster = np.unique(train.clusters, return_inverse=True)[1]
    shares = np.bincount(cluster, train.labels) / np.bincount(cluster)
    order = np.lexsort((np.random.default_rng(0).random(len(shares)), shares))
    return np.asarray(np.argsort(order)[cluster] % FOLDS)


def varies(scores: np.ndarray) -> bool:
    known = scores[~np.isnan(scores)]
    return bool(len(known) and known.min() < known.max())


def _on_scale(scores: np.ndarray, scale: Scale) -> np.ndarray:
    return logit(scores.clip(CLIP, 1 - CLIP)) if scale == "logit" else scores


def _best_penalty(features: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> float:
    losses = dict.fromkeys(PENALTIES, 0.0)
    for held in (fold == number for number in range(FOLDS)):
        train, coefficients = (features[~held], labels[~held]), None
        for penalty in PENALTIES:
            coefficients = regress(*train, penalty, start=coefficients)
            losses[penalty] += total_loss(features[held], labels[held], coefficients)
    return min(losses, key=losses.__getitem__)
