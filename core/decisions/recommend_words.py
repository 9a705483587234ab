"""A recommendation in plain sentences."""

import shlex
from collections.abc import Iterator
from typing import Any

_MOST_LISTED = 5

Json = dict[str, Any]


def sentences(found: Json) -> str:
    if found["plans"]:
        best = found["plans"][0]
        paragraphs = [_action(best), _promise(best, found), _trial(best, found), _others(found), _next(found)]
        blocks = [" ".join(paragraph) for paragraph in paragraphs]
    else:
        blocks = [_shortfall(found)]
    notes = "\n".join(f"Note: {note}" for note in found["notes"])
    return "\n\n".join(block for block in [*blocks, notes] if block)


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _span(estimate: Json) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(estimate["value"], *estimate["ci"])


def _price(plan: Json) -> str:
    usd = plan["usd_per_1000"]
    return "unknown" if usd is None else f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.2g}"


def _wait(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds >= 1 else "under 1 ms"


def _action(plan: Json) -> Iterator[str]:
    # Cut-offs are written in full, since a rounded one is another rule.
    if plan["band"]:
        (first, last), (low, high) = plan["checkers"], plan["band"]
        yield f"Run {first} first: clear an answer that scores below {low}, and flag one at {high} or more."
        yield f"Pass the rest ({plan['dev']['escalated']:.0%}) to {last},"
        yield f"and flag at {plan['threshold']} or more."
    else:
        yield f"Run {plan['checkers'][0]}, and flag an answer that scores {plan['threshold']} or more."
    yield (
        "Its price is unknown."
        if plan["usd_per_1000"] is None
        else f"It costs {_price(plan)} per 1,000 answers."
    )
    if latency := plan["latency_ms"]:
        yield f"A typical answer takes {_wait(latency['p50'])} (95th percentile: {_wait(latency['p95'])})."


def _wish(targets: Json) -> str:
    wishes = []
    if targets["max_missed"] is not None:
        wishes.append(f"at most {_percent(targets['max_missed'])} of the hallucinated answers are missed")
    if targets["min_precision"] is not None:
        wishes.append(f"at least {_percent(targets['min_precision'])} of the flags are right")
    return " and ".join(wishes)


def _promise(plan: Json, found: Json) -> Iterator[str]:
    targets, dev = found["targets"], found["dev"]
    if plan["promise"]:
        yield f"Promise, with 95% confidence: {_wish(targets)}."
        yield f"It assumes that new answers are drawn like the {dev['n']:,} labelled dev answers,"
        if targets["min_precision"] is None:
            yield "and that the checkers stay as they are."
        elif targets["prevalence"] is not None:
            yield f"but with {_percent(targets['prevalence'])} hallucinated."
        else:
            yield f"of which {dev['hallucinated'] / dev['n']:.0%} are hallucinated."
            yield "If fewer are in production, fewer flags are right: give --prevalence."
        if dev["groups"] < dev["n"]:
            yield "Each group of answers counts once, however large."
    else:
        yield f"This balances misses and false alarms on {dev['n']:,} dev answers. It is no promise."
        yield "For one, give --max-missed or --min-precision."
    if plan["weak"]:
        alarms, caught = plan["dev"]["false_alarms"], 1 - plan["dev"]["missed"]
        yield "Warning: this is little better than flagging"
        yield "every answer." if alarms > 0.5 else "at random."
        yield f"On dev it flags {alarms:.0%} of the faithful answers and {caught:.0%} of the hallucinated."
        yield "Try a stronger checker" + (", or ask for less." if plan["promise"] else ".")


def _trial(plan: Json, found: Json) -> Iterator[str]:
    if not (test := plan["test"]):
        yield "There are no test figures: they take both hallucinated and faithful answers in the test split."
        return
    yield f"On {test['n']:,} test answers, with 95% intervals,"
    yield f"it missed {_span(test['missed'])} of the hallucinated"
    yield f"and flagged {_span(test['false_alarms'])} of the faithful."
    prevalence = found["targets"]["prevalence"]
    if test["precision"]:
        yield "In all" if prevalence is None else f"With {_percent(prevalence)} hallucinated,"
        yield f"it flags {test['flagged']['value']:.0%} of the answers,"
        yield f"and {_span(test['precision'])} of the flags are right."
    if plan["promise"] and abs(test["missed_per_group"] - test["missed"]["value"]) >= 0.01:
        yield f"Counting each group once, as the promise does, it missed {test['missed_per_group']:.1%}."
    if test["unscored"]:
        yield f"Answers it could not score ({test['unscored']:,}) count as flagged: review those too."
    for rival in test["versus"]:
        missed, alarms = (
            "{:+.1f} ({:+.1f} to {:+.1f})".format(
                *(100 * x for x in (rival[key]["value"], *rival[key]["ci"]))
            )
            for key in ("missed", "false_alarms")
        )
        yield f"Against {rival['checker']} alone at {rival['threshold']}, in points:"
        yield f"misses {missed}, false alarms {alarms}."
    if _contradicts(test, found["targets"]):
        yield "Warning: these figures go against the promise. Do dev and test come from the same traffic?"


def _contradicts(test: Json, targets: Json) -> bool:
    too_many = min(test["missed"]["ci"][0], test["missed_per_group"]) > (targets["max_missed"] or 1)
    return bool(
        too_many or (test["precision"] and test["precision"]["ci"][1] < (targets["min_precision"] or 0))
    )


def _others(found: Json) -> Iterator[str]:
    plans = found["plans"]
    if len(plans) == 1:
        return
    rows = [["plan", "checkers", "threshold", "per 1,000", "test: missed", "false alarms"]]
    for number, plan in enumerate(plans[:_MOST_LISTED], 1):
        test, passed_on = plan["test"], f", {plan['dev']['escalated']:.0%} to "
        rates = (f"{test[key]['value']:.1%}" if test else "-" for key in ("missed", "false_alarms"))
        rows.append(
            [str(number), passed_on.join(plan["checkers"]), str(plan["threshold"]), _price(plan), *rates]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>>>", widths, strict=True))
        for row in rows
    ]
    if len(plans) > _MOST_LISTED:
        lines.append(f"and {len(plans) - _MOST_LISTED} more in --format json")
    heading = "The promise covers every plan. " if plans[0]["promise"] else ""
    yield "\n  ".join([f"{heading}Best first, as judged on dev:", *lines])


def _next(found: Json) -> Iterator[str]:
    if saved := found["saved"]:
        yield f"Saved plan {saved['plan']}. Run it: vcheck score MANIFEST -c {shlex.quote(saved['file'])}"
    else:
        yield "To keep it as a checker, add --save plan.json."


def _shortfall(found: Json) -> str:
    wish, dev = _wish(found["targets"]), found["dev"]
    goal = f"promise that {wish}" if wish else "choose a threshold"
    basis = f"Dev has {dev['n']:,} labelled answers, {dev['hallucinated']:,} of them hallucinated"
    if dev["hallucinated_groups"] < dev["hallucinated"]:
        basis += f" (in {dev['hallucinated_groups']:,} groups, each of which counts once)"
    if found["shortfall"] == "labels":
        return (
            f"Not enough labels: get about {found['labels_needed']:,} more, drawn at random, so that dev "
            f"gains {found['dev_labels_needed']:,}. It takes that many to {goal}, if they turn out like "
            f"those in hand. {basis}. Label with `vcheck audit review`, and pass its file as --labels."
        )
    if found["shortfall"] == "caps":
        return (
            f"Nothing within the caps is good enough to {goal}. "
            "Raise --max-cost or --max-latency, or try a cheaper checker."
        )
    return (
        f"No checker here is good enough to {goal}, short of flagging every answer or none, and more labels "
        f"are unlikely to change that. {basis}. Try a stronger checker{', or ask for less' if wish else ''}."
    )
