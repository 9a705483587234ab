"""A rating in plain sentences, and as Markdown for a pull request."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vcheck.decisions.rate_result import Change, Gate, Rating, Version

_DECISIONS = {"pass": "Pass", "fail": "Fail", "cannot_tell": "Cannot tell"}
_MEASURES = {"rate": "hallucination rate", "flag_rate": "flag rate"}
_HOW_TO_LABEL = "`vcheck audit review MANIFEST --limit N`, then `--labels`"


def as_text(rating: "Rating") -> str:
    lines = [*_findings(rating, rating), _forecast(rating)]
    if rating.baseline and rating.change:
        lines += [
            "",
            "The baseline:",
            *_findings(rating.baseline, rating),
            "",
            _change(rating.change, rating),
        ]
    lines += ["", *(f"Note: {note}" for note in rating.notes)] if rating.notes else []
    lines += ["", *(_gate(gate, rating) for gate in rating.gates)] if rating.gates else []
    return "\n".join(lines)


def as_markdown(rating: "Rating") -> str:
    measures = {gate.measure for gate in rating.gates} or {"flag_rate" if rating.ci is None else "rate"}
    title = " and ".join(name for measure, name in _MEASURES.items() if measure in measures)
    table = [
        "| | Hallucination rate (95% interval) | Flag rate (95% interval) | Labels | Answers |",
        "| --- | --- | --- | --- | --- |",
    ]
    for name, version in (("This version", rating), ("Baseline", rating.baseline)):
        if version is not None:
            rate = "unknown" if version.rate is None or not version.ci else _share(version.rate, version.ci)
            flags = _share(version.flag_rate, version.flag_ci)
            table.append(f"| {name} | {rate} | {flags} | {version.labels.used:,} | {_denominator(version)} |")
    sentences = [
        *([_change(rating.change, rating)] if rating.change else []),
        f"The flag rate is the share of answers that '{rating.checker}' scores at {rating.threshold:g} or "
        f"more, and is not the true rate. {_forecast(rating)}",
    ]
    blocks = [
        f"### vcheck: {title}" + (f", {_DECISIONS[rating.decision].lower()}" if rating.decision else ""),
        *(f"**{_escaped(_gate(gate, rating))}**" for gate in rating.gates),
        "\n".join(table),
        *map(_escaped, sentences),
        "\n".join(f"- {_escaped(note)}" for note in rating.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _findings(version: "Version", rating: "Rating") -> list[str]:
    flags = f"'{rating.checker}' flags {_share(version.flag_rate, version.flag_ci)} at {rating.threshold:g}"
    answers = f"Answers: {_denominator(version)}."
    if version.rate is None or version.ci is None:
        return [
            f"{flags}. That is not the true hallucination rate, which takes labels: the checker both misses "
            "some and raises false alarms.",
            answers,
        ]
    return [
        f"The hallucination rate is {version.rate:.1%} (95% interval {_range(version.ci)}).",
        f"{answers} Labelled: {version.labels.used:,}, {version.labels.hallucinated:,} of them hallucinated.",
        f"{flags}; the labels correct for its mistakes.",
    ]


def _forecast(rating: "Rating") -> str:
    (few, wide), (many, narrow) = rating.width_with_labels.items()
    widths = f"about {100 * wide:.1f} points wide, and with {many} about {100 * narrow:.1f}"
    if rating.ci:
        return f"With {few} labels the interval would be {widths}."
    return (
        f"If the true rate is near the flag rate, its interval with {few} random labels would be {widths}, "
        f"or less with a good checker. To label: {_HOW_TO_LABEL}."
    )


def _change(change: "Change", rating: "Rating") -> str:
    low, high = (f"{100 * end:+.1f}" for end in change.ci)
    pairing = (
        f"Paired by {change.matched_by}: {change.matched:,} of {rating.answers:,} answers."
        if change.matched
        else "Unpaired: the two share no question."
    )
    return (
        f"Change in the {_MEASURES[change.measure]}: {100 * change.delta:+.1f} points "
        f"(95% interval {low} to {high}). {pairing}"
    )


def _gate(gate: "Gate", rating: "Rating") -> str:
    subject, limit = f"the {_MEASURES[gate.measure]}", f"{100 * gate.limit:g}"
    if gate.kind == "max":
        claims = f"is below {limit}%", f"is above {limit}%", f"may lie on either side of {limit}%"
    else:
        margin = f"{limit} point{'' if limit == '1' else 's'}"
        claims = (
            f"is no worse than the baseline's, within {margin}",
            f"is worse than the baseline's by more than {margin}",
            f"may or may not be worse than the baseline's by more than {margin}",
        )
    sentence = (
        f"{_DECISIONS[gate.decision]}: {subject} {dict(zip(_DECISIONS, claims, strict=True))[gate.decision]}."
    )
    if gate.measure == "flag_rate":
        sentence += " This gate is on the checker's flags, not on the true rate."
    return f"{sentence} {_remedy(gate, rating)}" if gate.decision == "cannot_tell" else sentence


def _remedy(gate: "Gate", rating: "Rating") -> str:
    each = " of each version" if gate.kind == "margin" else ""
    versions = [rating, rating.baseline] if each and rating.baseline else [rating]
    if gate.measure == "flag_rate":
        if any(version.statuses.keys() - {"ok", "no_score"} for version in versions):
            return "Score the answers that have no score, or else more answers."
        if gate.more_needed:
            return f"If the estimate holds, about {gate.more_needed:,} more answers{each} would settle it."
        return "The change is too near the margin for more answers to settle it."
    if rating.ci is None:
        return f"Not enough labels: get {gate.more_needed:,} to begin with."
    if gate.more_needed:
        return (
            f"Not enough labels: get about {gate.more_needed:,} more{each}, "
            "which would settle it if the estimate holds."
        )
    if any(version.labels.undecided for version in versions):
        return "More labels like these would not settle it. Decide the sampled answers that have none."
    return "Labels on all these answers would not settle it: that takes more answers, scored and labelled."


def _denominator(version: "Version") -> str:
    statuses = ", ".join(f"{count:,} {status}" for status, count in version.statuses.items())
    return f"{version.answers:,} ({statuses})"


def _range(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def _share(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.1%} ({_range(interval)})"


def _escaped(sentence: str) -> str:
    """Names of checkers and data sets stay text."""
    return re.sub(r"[\\*_<>\[\]|~&]", r"\\\g<0>", " ".join(sentence.split()))
