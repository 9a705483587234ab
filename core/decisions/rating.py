"""How often a system really hallucinates, and whether a new version is worse."""

import math
from collections.abc import Sequence
from typing import Literal

from vcheck.decisions.rate_records import read_versions
from vcheck.decisions.rate_result import Change, Gate, Measure, Rating, Version
from vcheck.decisions.records import Scores, as_input_errors
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.results import Place
from vcheck.stats.decisions.rates import Share, estimate_change, estimate_rate
from vcheck.stats.decisions.traffic import Pairing, Traffic, pair_up, without_inherited_labels

_DEFAULT_MARGIN = 0.02
_FORECASTS = (100, 300)
_MOST_ANSWERS = 1_000_000


def rate(
    scores: Scores,
    *,
    checker: str | None = None,
    labels: Place | Sequence[Place] = (),
    max: float | None = None,
    baseline: Scores | None = None,
    margin: float | None = None,
    threshold: float = 0.5,
) -> Rating:
    """Estimate the hallucination rate from a checker's scores and labels on a random sample of the answers.

    `scores` and `baseline` are each a DataFrame of score records, a run, or what `read_scores` takes.
    `labels` names labels files. With `max` the rate must be below that share; with `baseline`, it must be
    no worse than that version's, within `margin` (0.02 by default). An answer is flagged from `threshold`.

    The result has `rate` and `ci` (None without labels), `flag_rate`, `flag_ci`, `decision`, `passed`,
    `to_dict()` and `to_markdown()`, and prints as plain sentences. Raises `VcheckError` for bad input.
    """
    _check_limits(max, margin, has_baseline=baseline is not None)
    if isinstance(baseline, str | list | tuple) and (not baseline or not all(baseline)):
        # As from an unset variable. It would mean a folder that most likely holds the new version.
        raise ConfigError("The baseline names no scores. Name the earlier version's, or leave it out.")
    with as_input_errors():
        checker, versions, notes = read_versions(
            [scores] if baseline is None else [scores, baseline], labels, checker
        )
    notes += _threshold_notes(versions, threshold)
    new, old, change, gates = versions[0], None, None, []
    if baseline is not None:
        pairing = pair_up(*versions)
        new = without_inherited_labels(pairing.new, pairing.old)
        old = without_inherited_labels(pairing.old, pairing.new)
        measure: Measure = "rate" if new.labels.used and old.labels.used else "flag_rate"
        notes += _comparison_notes(new, old, pairing, measure, checker)
        if measure == "rate":
            share = estimate_change(new.hallucinations(old), old.hallucinations(new))
        else:
            share = estimate_change(new.flags(threshold), old.flags(threshold))
        change = Change(
            measure=measure,
            delta=share.value,
            ci=share.interval(),
            matched_by=pairing.matched_by,
            matched=pairing.matched,
        )
        most = min(len(new.answers), len(old.answers)) if measure == "rate" else _MOST_ANSWERS
        gates.append(_gate("margin", measure, share, _DEFAULT_MARGIN if margin is None else margin, most))
    if max is not None:
        gates.insert(0, _ceiling(new, max))

    notes += _version_notes(new)
    notes += [f"Baseline: {note}" for note in _version_notes(old)] if old else []
    return Rating(
        **vars(_version(new, threshold)),
        checker=checker,
        threshold=threshold,
        baseline=_version(old, threshold) if old else None,
        change=change,
        gates=tuple(gates),
        notes=tuple(notes),
    )


def _check_limits(most: float | None, margin: float | None, *, has_baseline: bool) -> None:
    if most is not None and not 0 < most < 1:
        raise ConfigError(f"--max is {most:g}. Give a share above 0 and below 1, like 0.05 or 5%.")
    if margin is not None and not 0 <= margin < 1:
        raise ConfigError(f"--margin is {margin:g}. Give a share from 0 to below 1, like 0.02 or 2%.")
    if margin is not None and not has_baseline:
        raise ConfigError("--margin compares two versions. Name the earlier one's scores with --baseline.")


def _version(traffic: Traffic, threshold: float) -> Version:
    flags = estimate_rate(traffic.flags(threshold))
    truth = estimate_rate(traffic.hallucinations()) if traffic.labels.used else None
    forecasts = {str(labels): (truth or flags).interval(labels) for labels in _FORECASTS}
    return Version(
        rate=truth.value if truth else None,
        ci=truth.interval() if truth else None,
        flag_rate=flags.value,
        flag_ci=flags.interval(),
        answers=len(traffic.answers),
        statuses=traffic.statuses,
        labels=traffic.labels,
        width_with_labels={labels: high - low for labels, (low, high) in forecasts.items()},
    )


def _ceiling(traffic: Traffic, limit: float) -> Gate:
    if traffic.labels.used:
        return _gate("max", "rate", estimate_rate(traffic.hallucinations()), limit, len(traffic.answers))
    # With fewer than 4 / limit labels, even a spotless sample could not pass.
    first = min(max(_FORECASTS[0], math.ceil(4 / limit)), len(traffic.answers))
    return Gate(kind="max", measure="rate", limit=limit, decision="cannot_tell", more_needed=first)


def _gate(kind: Literal["max", "margin"], measure: Measure, share: Share, limit: float, most: int) -> Gate:
    low, high = share.interval()
    if high < limit or low > limit:
        return Gate(kind=kind, measure=measure, limit=limit, decision="pass" if high < limit else "fail")
    needed = share.labels_to_settle(limit, most)
    return Gate(kind=kind, measure=measure, limit=limit, decision="cannot_tell", more_needed=needed)


def _threshold_notes(versions: Sequence[Traffic], threshold: float) -> list[str]:
    low = min(version.answers["score"].min() for version in versions)
    high = max(version.answers["score"].max() for version in versions)
    if not math.isfinite(threshold) or (low >= 0 and high <= 1 and not 0 < threshold <= 1):
        raise ConfigError(f"--threshold is {threshold:g}. Give a score; these run from {low:g} to {high:g}.")
    if low < threshold <= high:
        return []
    return [
        f"The scores run from {low:.3g} to {high:.3g}, so {'every' if low >= threshold else 'no'} scored "
        f"answer is flagged at {threshold:g}. Check --threshold."
    ]


def _version_notes(traffic: Traffic) -> list[str]:
    notes = traffic.doubts()
    if unscored := sum(
        count for status, count in traffic.statuses.items() if status not in ("ok", "no_score")
    ):
        notes.append(
            f"Answers without a score: {unscored:,}. They count as not flagged, and the flag rate's "
            "interval allows for all of them being flagged."
        )
    if len(traffic.distinct("checker_hash")) > 1:
        notes.append("The checker's settings differ among these scores. Score all the answers in one run.")
    return notes


def _comparison_notes(new: Traffic, old: Traffic, pairing: Pairing, measure: Measure, name: str) -> list[str]:
    def differ(field: str) -> bool:
        return bool(new.distinct(field) and old.distinct(field)) and new.distinct(field) != old.distinct(
            field
        )

    notes = []
    if differ("checker_hash") and measure == "flag_rate":
        raise InputError(
            f"'{name}' had other settings for the baseline (its `checker_hash` differs), so the flag rates "
            "cannot be compared. Score the baseline's answers again, or label both versions."
        )
    if differ("checker_hash") or differ("model"):
        notes.append(
            f"'{name}' had other settings or another model for the baseline, which by itself can move the "
            "flag rate. Score both versions again, with --refresh."
        )
    if measure == "flag_rate" and (new.labels.used or old.labels.used):
        notes.append(
            "Only one version has labels of its own, so the flag rates are compared. "
            "To compare true rates, label both: `vcheck audit review OLD NEW`."
        )
    if pairing.matched and (pairing.unanswered or pairing.matched < len(new.answers)):
        notes.append(
            f"Answers without a partner: {len(new.answers) - pairing.matched:,} here and "
            f"{pairing.unanswered:,} in the baseline. They count too, so a different mix of questions can "
            "show as a change."
        )
    if new.distinct("text_hash") and new.distinct("text_hash") == old.distinct("text_hash"):
        notes.append("The two versions hold the very same answers. Check that --baseline is the earlier one.")
    return notes
