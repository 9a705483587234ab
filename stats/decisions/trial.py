"""How chosen rules do on the test answers, with 95% intervals from the cluster bootstrap."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vcheck.stats.decisions.guarantees import lower_bound, precision_at
from vcheck.stats.decisions.rules import Evidence, Rule
from vcheck.stats.inference import ALPHA
from vcheck.stats.resampling import weight_blocks

_RESAMPLES, _BLOCK = 2000, 100
_FEW = 5
_COMPARED = ("missed", "false_alarms", "balanced_accuracy")


def try_out(
    rule: Rule, rivals: Mapping[str, Rule], test: Evidence, prevalence: float | None
) -> dict[str, Any] | None:
    """None unless test has both classes. `versus` holds the rule's figures minus each rival's."""
    test = test.heard_by(rule.checkers)
    if not test.has_both():
        return None
    clusters = np.unique(test.clusters, return_inverse=True)[1]
    flags, escalated = rule.flags(test), rule.escalated(test)
    marks = [np.ones_like(flags), escalated, flags, *(rival.flags(test) for rival in rivals.values())]
    classes = test.wrong, ~test.wrong
    tally = np.array([[np.bincount(clusters, mark & rows) for rows in classes] for mark in marks])
    blocks = (tally @ block.astype(float) for block in weight_blocks([tally.shape[2]], _RESAMPLES, 0, _BLOCK))
    # Marks by classes by samples, the first sample being the answers as they are.
    totals = np.concatenate([tally.sum(axis=2, keepdims=True), *blocks], axis=2)
    totals = totals[..., (totals[0] > 0).all(axis=0)]
    rates = totals / totals[0]
    share = prevalence or totals[0, 0] / totals[0].sum(axis=0)
    sizes = np.count_nonzero(tally[0], axis=1)

    own = _figures(share, rates[2], rates[1])
    corners = _figures(prevalence or test.wrong.mean(), *(_corners(rates[at, :, 0], sizes) for at in (2, 1)))
    figures = {name: _estimate(own[name], corners[name]) for name in own}
    versus = []
    for (name, rival), theirs in zip(rivals.items(), rates[3:], strict=True):
        other = _figures(share, theirs, rates[1])
        unseen = _unseen_differences(flags != rival.flags(test), classes, sizes)
        deltas = {key: own[key] - other[key] for key in _COMPARED}
        versus.append(
            {"checker": name, "threshold": rival.threshold}
            | {
                key: _estimate(delta, delta[0] + unseen[key] * np.array([-1, 1]))
                for key, delta in deltas.items()
            }
        )
    bad, price = tally[0, 0] > 0, rule.spend(test, prevalence).usd_per_1000
    return {
        "n": len(flags),
        "hallucinated": int(test.wrong.sum()),
        "unscored": int((rule.deciding_scores(test) == np.inf).sum()),
        **figures,
        "missed_per_group": float(1 - (tally[2, 0, bad] / tally[0, 0, bad]).mean()),
        "usd_per_1000": None if np.isnan(price) else price,
        "versus": versus,
    }


def _figures(share: Any, flagged: np.ndarray, escalated: np.ndarray) -> dict[str, np.ndarray]:
    """From rates among the hallucinated answers and among the faithful."""
    caught, false_alarms = flagged
    return {
        "missed": 1 - caught,
        "false_alarms": false_alarms,
        "precision": precision_at(share, caught, false_alarms),
        "balanced_accuracy": (caught + 1 - false_alarms) / 2,
        "flagged": share * caught + (1 - share) * false_alarms,
        "escalated": share * escalated[0] + (1 - share) * escalated[1],
    }


def _corners(rates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Exact bounds on a rate that rests on few clusters, where resampling would vouch for too much."""
    counts = rates * sizes
    few = np.minimum(counts, sizes - counts) < _FEW
    low = np.where(few, lower_bound(counts, sizes, ALPHA / 2), rates)
    high = np.where(few, 1 - lower_bound(sizes - counts, sizes, ALPHA / 2), rates)
    return np.array([[low[0], low[0], high[0], high[0]], [low[1], high[1], low[1], high[1]]])


def _unseen_differences(
    differ: np.ndarray, classes: Sequence[np.ndarray], sizes: np.ndarray
) -> dict[str, float]:
    """Two rules that hardly differ in a sample may still differ on this share of a class."""
    bad, good = (
        1 - (ALPHA / 2) ** (1 / size) if differ[rows].sum() < _FEW else 0.0
        for rows, size in zip(classes, sizes, strict=True)
    )
    return dict(zip(_COMPARED, (bad, good, (bad + good) / 2), strict=True))


def _estimate(samples: np.ndarray, reaching: np.ndarray) -> dict[str, Any] | None:
    """The interval is widened to hold the values in `reaching`."""
    if np.isnan(samples[0]):
        return None
    ends = np.append(np.nanquantile(samples, [ALPHA / 2, 1 - ALPHA / 2]), reaching).clip(-1, 1)
    return {"value": float(samples[0]), "ci": [float(np.nanmin(ends)), float(np.nanmax(ends))]}
