"""The plans that labelled scores allow, with their promise and their figures on test, as JSON values."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from vcheck.stats.basics import listed
from vcheck.stats.decisions.choosing import Choice, Chooser
from vcheck.stats.decisions.guarantees import RISK, Targets
from vcheck.stats.decisions.labelled import Labelled
from vcheck.stats.decisions.rules import Evidence
from vcheck.stats.decisions.trial import try_out

_LEAST_COVERAGE = 0.8
_NEARLY_ALL = 0.75


def find_plans(labelled: Labelled, targets: Targets, *, all_checkers: bool) -> dict[str, Any]:
    """Without `all_checkers`, one that has seen far fewer answers than another is left out."""
    dev, test = (Evidence.of(labelled, rows) for rows in (labelled.dev, ~labelled.dev))
    names = np.array(labelled.checkers, dtype=object)
    heard = (~np.isnan(dev.scores)).sum(axis=0)
    weighed = all_checkers | (heard >= _LEAST_COVERAGE * heard.max())
    chooser = Chooser(dev, np.flatnonzero(weighed).tolist(), targets)
    plans = [_plan(choice, chooser, labelled.checkers, test) for choice in chooser.choices()]
    shortfall = None if plans else chooser.shortfall()
    more = shortfall.dev_labels if shortfall else None

    def lacking(figure: str, cap: float | None) -> list[str]:
        return [
            names[at]
            for at, spend in chooser.spends.items()
            if cap is not None and math.isnan(getattr(spend, figure))
        ]

    about_checkers = {
        "Left out, for want of verdicts on many dev answers (name them with -c to weigh them)": names[
            ~weighed
        ],
        "Left out, since their price is unknown": lacking("usd_per_1000", targets.max_cost),
        "Left out, since their latency is unknown": lacking("p95", targets.max_latency),
        "Judged without the answers they have no verdict on, as if those were like the rest": names[
            weighed & (np.isnan(dev.scores).any(axis=0) | np.isnan(test.scores).any(axis=0))
        ],
    }
    return {
        "targets": asdict(targets),
        "checkers": names[weighed].tolist(),
        "dev": _sizes(dev),
        "test": _sizes(test),
        "plans": plans,
        "shortfall": shortfall.cause if shortfall else None,
        "labels_needed": more and math.ceil(more / labelled.dev_share),
        "dev_labels_needed": more,
        "notes": [
            *labelled.notes,
            *(f"{note}: {listed(some)}." for note, some in about_checkers.items() if len(some)),
        ],
    }


def _sizes(evidence: Evidence) -> dict[str, int]:
    return {
        "n": len(evidence.wrong),
        "hallucinated": int(evidence.wrong.sum()),
        "groups": len(np.unique(evidence.clusters)),
        "hallucinated_groups": len(np.unique(evidence.clusters[evidence.wrong])),
    }


def _plan(choice: Choice, chooser: Chooser, names: list[str], test: Evidence) -> dict[str, Any]:
    rule, spend, targets = choice.rule, choice.spend, chooser.targets
    rivals = {names[at]: rival for at in rule.checkers if rule.band and (rival := chooser.rival(at))}
    promise = {"max_missed": targets.max_missed, "min_precision": targets.min_precision}
    latency = {"p50": spend.p50, "p90": spend.p90, "p95": spend.p95}
    dev = chooser.dev.heard_by(rule.checkers)
    return {
        "checkers": [names[at] for at in rule.checkers],
        "threshold": rule.threshold,
        "band": rule.band and list(rule.band),
        "usd_per_1000": None if math.isnan(spend.usd_per_1000) else spend.usd_per_1000,
        "latency_ms": None if math.isnan(spend.p50) else latency,
        "promise": promise | {"prevalence": targets.prevalence, "confidence": 1 - RISK}
        if targets.promises
        else None,
        "weak": bool(choice.false_alarms >= _NEARLY_ALL or choice.missed + choice.false_alarms > 0.9),
        "dev": {
            "missed": float(choice.missed),
            "false_alarms": float(choice.false_alarms),
            "escalated": float(dev.weights(targets.prevalence) @ rule.escalated(dev)),
        },
        "test": try_out(rule, rivals, test, targets.prevalence),
    }
