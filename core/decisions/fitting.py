"""`vcheck.fit`: blend and calibrate checkers on the user's labels into a new checker."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from vcheck.decisions.blend import Blend, Term
from vcheck.decisions.fit_words import describe
from vcheck.decisions.records import Scores, as_input_errors, made_from, member, records_of
from vcheck.manifests import drafts
from vcheck.manifests.errors import InputError
from vcheck.results import Place
from vcheck.stats.decisions.blending import Blending, blend
from vcheck.stats.decisions.labelled import SAVED_ENDING, Labelled, labelled_answers
from vcheck.stats.parts import note_on

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Fit:
    """`str()` gives it in plain sentences. The fields are those of `vcheck fit --format json`."""

    verdict: str
    """Whether the blend is "better" or "worse" on test than `single`, or "cannot tell"."""
    threshold: float
    prevalence: float | None
    usd_per_1000: float | None
    members: list[dict[str, Any]]
    single: dict[str, Any]
    dev: dict[str, Any]
    test: dict[str, Any] | None
    saved: str | None
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {"v": FORMAT_VERSION, **asdict(self)}

    def __str__(self) -> str:
        return describe(self.to_dict())


def fit(
    scores: Scores,
    checkers: str | Sequence[str] = (),
    *,
    labels: Place | Sequence[Place] = (),
    prevalence: float | None = None,
    save: Place | None = None,
) -> Fit:
    """Blend checkers into one calibrated score on dev, and say whether it beats the best of them on test.

    Args:
        scores: Score records: a DataFrame, a `Run`, or what `read_scores` takes.
        checkers: Those to blend; one alone is calibrated. By default all, except saved plans and blends.
        labels: Labels files, whose labels take the place of the records' own.
        prevalence: The share of hallucinated answers where it will run, if that differs from the labels'.
        save: A .json file to write, which `score` then takes as a checker.

    Raises:
        VcheckError: The records cannot be read, or hold too few labels.
    """
    records = records_of(scores, labels)
    names, notes = _choose(records, [checkers] if isinstance(checkers, str) else checkers)
    saved = None if save is None else _destination(save, names)
    with as_input_errors():
        labelled = labelled_answers(records, names)
        fitted = blend(labelled, prevalence)

    prices = fitted.usd_per_1000
    known = [price for price in prices.values() if price is not None]
    test = fitted.test and dict(fitted.test)
    result = Fit(
        verdict=test.pop("verdict") if test else "cannot tell",
        threshold=fitted.threshold,
        prevalence=prevalence,
        usd_per_1000=sum(known) if len(known) == len(prices) else None,
        members=[
            {"checker": name, "weight": weights[0], "usd_per_1000": prices[name]}
            for name, weights in zip(fitted.members, fitted.stack.weights, strict=True)
        ],
        single={
            "checker": fitted.single,
            "reversed": fitted.single_reversed,
            "usd_per_1000": prices[fitted.single],
        },
        dev=fitted.dev,
        test=test,
        saved=saved,
        notes=[*notes, *fitted.notes],
    )
    if saved:
        drafts.save(saved, _recipe(records, fitted, result, labelled).to_json())
    return result


def _choose(records: pd.DataFrame, named: Sequence[str]) -> tuple[list[str], list[str]]:
    """A saved checker has usually seen these labels, which leaves fewer to fit on."""
    names = list(named) or sorted(map(str, records.reindex(columns=["checker"])["checker"].dropna().unique()))
    saved = [name for name in names if name.endswith(SAVED_ENDING)]
    if named or saved == names:
        return names, []
    others = [name for name in names if name not in saved]
    return others, note_on(saved, "Saved checkers are left out unless named: {}.")


def _destination(save: Place, names: Sequence[str]) -> str:
    path = os.fspath(save)
    if not path.endswith(SAVED_ENDING):
        raise InputError(f"a saved checker's name must end in {SAVED_ENDING}. Try {path}{SAVED_ENDING}.")
    if Path(path).name in names:
        raise InputError(f"{Path(path).name} is one of the checkers to blend. Save under another name.")
    return path


def _recipe(records: pd.DataFrame, fitted: Blending, result: Fit, labelled: Labelled) -> Blend:
    terms = [
        {
            "scale": reading.scale,
            "centre": reading.centre,
            "weight": weight / reading.spread,
            "unscored": dict(zip(reading.unscored, unscored, strict=True)),
        }
        for reading, (weight, *unscored) in zip(fitted.stack.readings, fitted.stack.weights, strict=True)
    ]
    report = result.to_dict()
    return Blend(
        members=[member(records, name) for name in fitted.members],
        terms=msgspec.convert(terms, list[Term]),
        intercept=fitted.stack.intercept,
        about={key: report[key] for key in ("threshold", "prevalence", "verdict", "single", "dev", "test")},
        made_from=made_from(labelled),
    )
