"""Which checker or cascade to run, at which threshold, and at what cost."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from vcheck.decisions.plan import Plan
from vcheck.decisions.recommend_words import sentences
from vcheck.decisions.records import Scores, as_input_errors, made_from, member, records_of
from vcheck.manifests import drafts
from vcheck.manifests.errors import InputError
from vcheck.results import Place
from vcheck.stats.decisions.guarantees import Targets
from vcheck.stats.decisions.labelled import SAVED_ENDING, Labelled, labelled_answers
from vcheck.stats.decisions.recommendation import find_plans


@dataclass(frozen=True, repr=False)
class Recommendation:
    """What `recommend` found. `str()` says it in plain sentences."""

    _found: dict[str, Any]

    @property
    def plans(self) -> list[dict[str, Any]]:
        """Best first, as in the JSON. Empty when nothing can be promised."""
        return copy.deepcopy(list(self._found["plans"]))

    def to_dict(self) -> dict[str, Any]:
        return {"v": 1, **copy.deepcopy(self._found)}

    def __repr__(self) -> str:
        return sentences(self._found)


def recommend(
    scores: Scores,
    checkers: str | Sequence[str] = (),
    *,
    labels: Place | Sequence[Place] = (),
    max_missed: float | None = None,
    min_precision: float | None = None,
    prevalence: float | None = None,
    max_cost: float | None = None,
    max_latency: float | None = None,
    save: Place | None = None,
    plan: int = 1,
) -> Recommendation:
    """Choose among checkers and cheap-then-expensive cascades on dev, and report on test.

    `scores` is a DataFrame of score records, a run, or paths. With 95% confidence every plan returned misses
    at most `max_missed` of the hallucinated answers, and at least `min_precision` of its flags are right,
    where `prevalence` of the answers are hallucinated (by default, as many as in the labels).
    `max_cost` is in dollars per 1,000 answers, and `max_latency` caps the 95th percentile in milliseconds.

    `save` writes the `plan`-th best as a checker, unless there is no plan. Bad input raises `VcheckError`.
    """
    if save is not None and not os.fspath(save).endswith(SAVED_ENDING):
        raise InputError(
            f"A saved checker is known by its ending. Save it as {os.fspath(save)}{SAVED_ENDING}."
        )
    if plan < 1 or (plan > 1 and save is None):
        raise InputError("--plan says which plan to save, counting from 1. Give it with --save FILE.json.")
    names = [checkers] if isinstance(checkers, str) else list(checkers)
    with as_input_errors():
        targets = Targets(
            max_missed=max_missed,
            min_precision=min_precision,
            prevalence=prevalence,
            max_cost=max_cost,
            max_latency=max_latency,
        )
        records = records_of(scores, labels)
        labelled = labelled_answers(records, names)
        found = find_plans(labelled, targets, all_checkers=bool(names))
    saved = None
    if save is not None and (plans := found["plans"]):
        if plan > len(plans):
            raise InputError(f"There is no plan {plan}: the last is {len(plans)}. Give --plan one of those.")
        drafts.save(save, _recipe(plans[plan - 1], records, labelled).to_json())
        saved = {"plan": plan, "file": os.fspath(save)}
    return Recommendation(found | {"saved": saved})


def _recipe(plan: dict[str, Any], records: pd.DataFrame, labelled: Labelled) -> Plan:
    return Plan(
        members=[member(records, name) for name in plan["checkers"]],
        threshold=plan["threshold"],
        band=plan["band"] and tuple(plan["band"]),
        about={key: plan[key] for key in ("promise", "usd_per_1000", "latency_ms", "test")},
        made_from=made_from(labelled),
    )
