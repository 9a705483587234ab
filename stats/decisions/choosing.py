"""Choosing rules on the dev answers, so that all of them keep the promise at once, and ranking them."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np

from vcheck.stats.decisions.cascades import SLACKS, design_cascades
from vcheck.stats.decisions.guarantees import RISK, Counts, Targets, certified, fewest_hallucinated
from vcheck.stats.decisions.rules import Evidence, Path, Rule, Spend, single_path

_DESIGN_SHARE, _MOST_DESIGN_CLUSTERS = 0.25, 1000
_GROWTH = 1.25 ** np.arange(1, 22)


class Choice(NamedTuple):
    """A rule, and how it did on dev."""

    rule: Rule
    missed: float
    false_alarms: float
    loss: float
    spend: Spend


class Shortfall(NamedTuple):
    """What there is too little of, when there is no rule to offer."""

    cause: Literal["labels", "checkers", "caps"]
    dev_labels: int | None = None
    """About how many more it would take."""


class Chooser:
    def __init__(self, dev: Evidence, checkers: Sequence[int], targets: Targets) -> None:
        self.dev, self.checkers, self.targets = dev, checkers, targets
        self.spends = {
            checker: Rule((checker,), 0).spend(heard, targets.prevalence)
            for checker in checkers
            if len((heard := dev.heard_by((checker,))).wrong)
        }
        self.affordable = [checker for checker, spend in self.spends.items() if targets.affords(spend)]
        self._pairs = [
            (first, last)
            for first, last in permutations(self.spends, 2)
            if first in self.affordable and self.spends[first].saves_on(self.spends[last])
        ]
        # Bonferroni: half of the risk goes to the checkers alone, and half to the cascades if there are any.
        self._risk_alone = RISK / (2 if self._pairs else 1) / max(len(self.affordable), 1)
        clusters = np.random.default_rng(1).permutation(np.unique(dev.clusters))
        aside = np.isin(
            dev.clusters, clusters[: min(int(_DESIGN_SHARE * len(clusters)), _MOST_DESIGN_CLUSTERS)]
        )
        self._design, self._proof = dev.only(aside), dev.only(~aside)

    def choices(self) -> list[Choice]:
        """Best first."""
        cascades = design_cascades(self._pairs, self._design, self.targets)
        found = [
            *(self._alone(checker, self.targets) for checker in self.affordable),
            *(self._best(path, self._proof, self.targets, RISK / 2 / len(SLACKS)) for path in cascades),
        ]
        return _ranked(list({choice.rule: choice for choice in found if choice}.values()))

    def rival(self, checker: int) -> Rule | None:
        """A checker alone, to set beside a cascade: at the same targets if it meets them, and with no cap."""
        asked = self.targets
        same = Targets(
            max_missed=asked.max_missed, min_precision=asked.min_precision, prevalence=asked.prevalence
        )
        choice = self._alone(checker, same) or self._alone(checker, Targets())
        return choice.rule if choice else None

    def _alone(self, checker: int, targets: Targets) -> Choice | None:
        # An order statistic bounds the misses although it comes from the same answers. Not so the precision.
        design, proof = (self.dev, self.dev) if targets.min_precision is None else (self._design, self._proof)
        return self._best(single_path(checker, design), proof, targets, self._risk_alone)

    def _best(self, path: Path, proof: Evidence, targets: Targets, risk: float) -> Choice | None:
        """All certified steps hold at once, so the pick among them may look at every dev answer."""
        dev = self.dev.heard_by(path.checkers)
        if not dev.has_both() or not len(path.thresholds):
            return None
        reach = path.reach(dev)
        caught, false_alarms = (path.flagged(reach[rows]) / rows.sum() for rows in (dev.wrong, ~dev.wrong))
        loss = targets.loss(1 - caught, false_alarms)
        usable = certified(path, self._design, proof, targets, risk) & _discriminates(path, dev, reach)
        for step in np.lexsort((false_alarms - caught, loss)):
            if usable[step] and targets.affords(spend := path.rule(step).spend(dev, targets.prevalence)):
                rule = path.rule(step)
                if rule.band is None or rule.escalated(dev).any():
                    return Choice(rule, 1 - caught[step], false_alarms[step], loss[step], spend)
        return None

    def shortfall(self) -> Shortfall:
        """Why there are no choices. It supposes that more labels would look like those in hand."""
        if self.spends and not self.affordable:
            return Shortfall("caps")
        growth = min((self._growth_needed(checker) for checker in self.affordable), default=math.inf)
        size = len(self.dev.wrong)
        bad, good = (len(np.unique(self.dev.clusters[rows])) for rows in (self.dev.wrong, ~self.dev.wrong))
        # With fewer of a class than a flawless checker would need, no checker can be ruled out.
        precision = self.targets.min_precision
        share = self.targets.max_missed or (1 - precision if precision else 0.1)
        fewest = fewest_hallucinated(share, self._risk_alone / max(self.targets.promises, 1))
        if math.isinf(growth) and (bad < fewest or good < 10):
            size_needed = max(
                fewest * (size + 2) / (bad + 1), 10 * (size + 2) / (good + 1), _GROWTH[0] * size
            )
            return Shortfall("labels", math.ceil(size_needed - size))
        if math.isfinite(growth):
            return Shortfall("labels", math.ceil((growth - 1) * size))
        dearer = set(self.spends) - set(self.affordable)
        return Shortfall("caps" if any(map(math.isfinite, map(self._growth_needed, dearer))) else "checkers")

    def _growth_needed(self, checker: int) -> float:
        dev = self.dev.heard_by((checker,))
        path = single_path(checker, dev)
        if not dev.has_both():
            return math.inf
        counts, useful = Counts.of(path, dev), _discriminates(path, dev, path.reach(dev))
        tested = 1 if self.targets.min_precision is None else 1 - _DESIGN_SHARE
        for growth in _GROWTH:
            if (counts.times(tested * growth).meets(self.targets, self._risk_alone) & useful).any():
                return float(growth)
        return math.inf


def _discriminates(path: Path, dev: Evidence, reach: np.ndarray) -> np.ndarray:
    """To flag every answer that has a score, or none, takes no checker."""
    scored = reach[np.isfinite(dev.scores[:, path.checkers]).all(axis=1)]
    flagged = path.flagged(scored)
    return np.asarray((flagged > 0) & (flagged < len(scored)))


def _ranked(choices: list[Choice]) -> list[Choice]:
    """The lowest loss wins, unless one that is nearly as good clearly saves money or time."""
    ranked: list[Choice] = []
    left = sorted(choices, key=lambda choice: (choice.loss, choice.missed + choice.false_alarms))
    while left:
        best = left[0]
        nearly = best.loss + np.clip(best.loss / 4, 0.02, 0.05)
        for choice in left:
            if choice.loss <= nearly and choice.spend.saves_on(best.spend):
                best = choice
        ranked.append(best)
        left = [choice for choice in left if choice is not best]
    return ranked
