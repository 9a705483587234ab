"""What `fit` found, in plain sentences."""

import shlex
from collections.abc import Iterator
from typing import Any

from vcheck.stats.comparisons import USUAL_MARGIN

Report = dict[str, Any]

_NEARLY_ALL = 0.9


def describe(report: Report) -> str:
    parts = [_verdict, _members, _datasets, _calibration, _next_step]
    paragraphs = ["\n".join(part(report)) for part in parts]
    paragraphs.append("\n".join(f"Note: {note}" for note in report["notes"]))
    return "\n\n".join(filter(None, paragraphs))


def _verdict(report: Report) -> Iterator[str]:
    test, name, verdict = report["test"], report["single"]["checker"], report["verdict"]
    single = name + " (reversed)" * report["single"]["reversed"]
    if test is None:
        yield "Fitted, but not measured: the test split needs scored answers of both classes. Label some."
        return
    if len(report["members"]) == 1 and verdict == "cannot tell":
        yield f"Calibrated {single}. One checker's score is turned into a probability; it ranks no better."
    elif verdict == "better":
        yield f"The blend really beats {single}, the best single checker on dev."
    elif verdict == "worse":
        yield f"The blend is worse than {single}, the best single checker on dev. Use that alone."
    else:
        yield f"Cannot tell whether the blend beats {single}, the best single checker on dev."
    average = f", mean of {len(test['datasets'])} data sets" if len(test["datasets"]) > 1 else ""
    yield (
        f"AUROC on {test['n']:,} test answers{average}: {test['auroc']:.3f} against "
        f"{test['single_auroc']:.3f}, a difference of {_difference(test)}."
    )
    if test["unpaired"]:
        yield f"Test answers left out, since {name} or the blend has no score: {test['unpaired']:,}."
    if len(report["members"]) == 1 or verdict != "cannot tell":
        return
    if needed := test["labels_needed"]:
        yield f"Not enough labels to show a gain of {USUAL_MARGIN}: get about {needed:,} more in test."
    yield f"As it stands, {name} alone is the simpler choice."


def _difference(figures: Report) -> str:
    interval = "95% interval {:+.3f} to {:+.3f}".format(*figures["ci"]) if figures["ci"] else "no interval"
    return f"{figures['delta']:+.3f} ({interval})"


def _members(report: Report) -> Iterator[str]:
    members, dev, single = report["members"], report["dev"], report["single"]
    yield f"Fitted on {dev['n']:,} dev answers, {dev['hallucinated']:,} of them hallucinated."
    if len(members) == 1:
        return
    yield "Weights (log-odds per standard deviation of the score):"
    for member in sorted(members, key=lambda member: -abs(member["weight"])):
        yield f"  {member['weight']:+6.2f}  {member['checker']}"
    yield (
        f"Cost per 1,000 answers: {_dollars(report['usd_per_1000'])} for the blend, "
        f"{_dollars(single['usd_per_1000'])} for {single['checker']} alone."
    )


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.2g}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def _datasets(report: Report) -> Iterator[str]:
    datasets = report["test"]["datasets"] if report["test"] else {}
    if len(datasets) > 1 and len(report["members"]) > 1:
        yield "By data set (one blend serves them all):"
        width = max(map(len, datasets))
        for name, own in datasets.items():
            aurocs = f"{own['auroc']:.3f} against {own['single_auroc']:.3f}"
            yield f"  {name:{width}}  {aurocs}, {_difference(own)}"
        if any(own["ci"] and own["ci"][1] < 0 for own in datasets.values()):
            yield "It does harm on some. They may need different weights: fit each one's scores apart."


def _calibration(report: Report) -> Iterator[str]:
    if (test := report["test"]) is None:
        return
    mix = f", weighted to {100 * report['prevalence']:.3g}% hallucinated" if report["prevalence"] else ""
    yield f"As a probability, on test{mix} (lower is better):"
    yield "           Brier  log loss    ECE"
    for when, what in (("before", report["single"]["checker"]), ("after", "the fitted score")):
        if own := test[when]:
            yield f"  {when:6} {own['brier']:7.3f} {own['log_loss']:9.3f} {own['ece']:6.3f}  {what}"
        else:
            yield f"  {when:6} none, since the scores of {what} leave 0 to 1"


def _next_step(report: Report) -> Iterator[str]:
    yield f"Flag a score of {report['threshold']} or more. That had the best F1 on dev, and is no guarantee."
    if test := report["test"]:
        right = "" if test["precision"] is None else f"; {test['precision']:.0%} of its flags are right"
        yield (
            f"On test it flags {test['flag_rate']:.0%} of answers and catches {test['recall']:.0%} "
            f"of the hallucinated ones{right}."
        )
        if test["flag_rate"] > _NEARLY_ALL and not report["prevalence"]:
            yield "If hallucinations are rarer in use than in these labels, say so with --prevalence."
    if report["saved"]:
        yield f"Saved. Run it with: vcheck score MANIFEST -c {shlex.quote(report['saved'])}"
    elif report["verdict"] == "better" or len(report["members"]) == 1:
        yield "To keep it as a checker, add --save blend.json."
