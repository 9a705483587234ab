"""Designing cascades: a few promising ones out of every band of every pair, each as a path to be tested."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcheck.stats.decisions.guarantees import Targets, precision_at
from vcheck.stats.decisions.rules import Evidence, Path, cutoffs

SLACKS = (0.0, 0.04, 0.12)
"""A cascade is kept for each: the cheapest whose loss is within this of the lowest."""
_RANKS = np.linspace(0, 1, 21)
_LOW, _HIGH = _RANKS[np.array(np.triu_indices(len(_RANKS), 1))]
_STRETCH = np.linspace(0, 2, 201)
_MOST_ESCALATED = 0.8
# A design aims inside its limits, since they must be met again on other answers.
_CAP_USED, _MISSES_USED, _FALSE_FLAGS_USED = 0.9, 0.5, 0.75


class _Sketch(NamedTuple):
    """Its cut-offs are ranks, from 0 to 1, among the scores of the design answers."""

    loss: float
    cost: float
    latency: float
    escalated: float
    pair: tuple[int, int]
    low: float
    high: float
    threshold: float
    widest: float
    """How wide its band may grow within the caps."""


def design_cascades(pairs: Sequence[tuple[int, int]], design: Evidence, targets: Targets) -> list[Path]:
    sketches = [sketch for pair in pairs for sketch in _sketches(pair, design.heard_by(pair), targets)]
    if not sketches:
        return []
    lowest = min(sketch.loss for sketch in sketches)
    kept = (
        min((each for each in sketches if each.loss <= lowest + slack), key=lambda each: each[1:4])
        for slack in SLACKS
    )
    return [_path(sketch, design.heard_by(sketch.pair), targets) for sketch in dict.fromkeys(kept)]


def _ladder(scores: np.ndarray) -> np.ndarray:
    """The cut-offs in order, and last one that no score reaches."""
    steps = cutoffs(scores)
    return np.append(steps, np.floor(steps[-1]) + 1)


def _at(ladder: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return np.asarray(ladder[np.rint(np.clip(ranks, 0, 1) * (len(ladder) - 1)).astype(int)])


def _sketches(pair: tuple[int, int], design: Evidence, targets: Targets) -> list[_Sketch]:
    """Each band that can meet the targets, with its best threshold. Tables are bands by thresholds."""
    first, last = design.scores[:, pair].T
    if not (design.has_both() and np.isfinite(first).any() and np.isfinite(last).any()):
        return []
    wrong, weights = design.wrong, design.weights(targets.prevalence)
    ladder = _ladder(first)
    above = first >= _at(ladder, _HIGH)[:, None]
    escalated = design.handed_on[:, pair[0]] | ((first >= _at(ladder, _LOW)[:, None]) & ~above)
    at_once, later = above & ~escalated, (last[:, None] >= _at(_ladder(last), _RANKS)).astype(float)
    caught, false_alarms = (
        (at_once[:, rows].sum(axis=1)[:, None] + escalated[:, rows] @ later[rows]) / rows.sum()
        for rows in (wrong, ~wrong)
    )
    costs, waits = (
        table[:, pair[0]] + np.where(escalated, table[:, pair[1]], 0)
        for table in (design.costs, design.latencies)
    )
    share, cost, wait = escalated @ weights, 1000 * costs @ weights, waits @ weights

    usable = (share > 0) & (share <= _MOST_ESCALATED)
    if targets.max_cost is not None:
        usable &= cost <= _CAP_USED * targets.max_cost
    if targets.max_latency is not None:
        usable &= (waits <= targets.max_latency) @ weights >= 0.95
    loss = targets.loss(1 - caught, false_alarms).copy()
    if targets.max_missed is not None:
        loss[1 - caught > _MISSES_USED * targets.max_missed] = np.inf
    if targets.min_precision is not None:
        precision = np.nan_to_num(precision_at(weights[wrong].sum(), caught, false_alarms))
        loss[1 - precision > _FALSE_FLAGS_USED * (1 - targets.min_precision)] = np.inf
    best, lowest = loss.argmin(axis=1), loss.min(axis=1)
    cost, wait = (np.nan_to_num(amount, nan=np.inf) for amount in (cost, wait))
    bands = np.flatnonzero(usable & np.isfinite(lowest))
    widest = (_HIGH - _LOW)[bands] * share.max(where=usable, initial=0) / share[bands]
    return [
        _Sketch(lowest[at], cost[at], wait[at], share[at], pair, _LOW[at], _HIGH[at], _RANKS[best[at]], width)
        for at, width in zip(bands, widest, strict=True)
    ]


def _path(sketch: _Sketch, design: Evidence, targets: Targets) -> Path:
    """From flagging everything, through the sketch, to clearing twice as much at each stage."""
    first, last = (_ladder(scores) for scores in design.scores[:, sketch.pair].T)
    low = sketch.low * _STRETCH
    high = np.clip(sketch.high, low, low + sketch.widest)
    return Path(sketch.pair, _at(last, sketch.threshold * _STRETCH), _at(first, np.stack([low, high])))
