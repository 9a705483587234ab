"""From trials to the report: each generator's tables, and what they say in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd

from vcheck import __version__
from vcheck.manifests.rows import short_hash
from vcheck.stats.basics import listed
from vcheck.stats.conditions import RESAMPLES, accuracy_by_inference, condition_table
from vcheck.studies.probe.contexts import CONDITIONS, PASSAGES, Case
from vcheck.studies.probe.questions import LEVELS, TYPES, UNTAGGED, Question
from vcheck.studies.probe.replies import OUTCOMES, Outcome
from vcheck.studies.probe.trials import Trial

VERSION = 1
FEW_QUESTIONS = 30

Cell = dict[str, Any]


@dataclass
class Finding:
    """Of one generator."""

    measures: list[Cell]
    accuracy_by_inference: list[Cell]
    outcomes: dict[str, dict[Outcome, int]]
    """Counts by condition."""
    relies_on: str = "unclear"
    """`context`, `memory`, `both` or `unclear`."""
    reading: str = ""

    def cell(self, measure: str, condition: str, name: str = "all") -> Cell | None:
        wanted = (name, measure, condition)
        return next((c for c in self.measures if (c["slice"], c["measure"], c["condition"]) == wanted), None)


@dataclass(kw_only=True)
class Report:
    v: int = VERSION
    questions: dict[str, int]
    """Counts by type."""
    judge: str
    embedding: str
    generators: dict[str, Finding]
    notes: list[str]
    signature: str


def build_report(
    cases: Sequence[Case],
    trials: Sequence[Trial],
    self_judged: Sequence[str],
    *,
    judge: str,
    embedding: str,
    seed: int,
) -> Report:
    names = dict.fromkeys(trial.generator for trial in trials)
    own = {name: [trial for trial in trials if trial.generator == name] for name in names}
    types = Counter(case.question.type for case in cases)
    asked = short_hash(msgspec.json.encode([(case.question, case.contexts) for case in cases]))
    return Report(
        questions={kind: types[kind] for kind in TYPES},
        judge=judge,
        embedding=embedding,
        generators={name: _finding(own[name], seed) for name in names},
        notes=[
            *(note for name in names for note in _gaps(name, own[name])),
            *(f"{name} was judged by its own model, which may favour it." for name in self_judged),
            *_cautions(cases),
        ],
        signature=f"vcheck {__version__} | {RESAMPLES:,} resamples | seed {seed} | input {asked}",
    )


def guessing_rate(questions: Sequence[Question]) -> float:
    """The accuracy of guessing, by type: at random or always the commonest answer, whichever does better."""
    expected = 0.0
    for kind in {question.type for question in questions}:
        alike = [question for question in questions if question.type == kind]
        at_random = sum(1 / (len(question.options) or 2) for question in alike)
        expected += max(at_random, *Counter(question.answer for question in alike).values())
    return expected / len(questions)


def _finding(trials: Sequence[Trial], seed: int) -> Finding:
    frame = pd.DataFrame([trial.facts() | {"question": trial.question.id} for trial in trials])
    frame["level"] = pd.Categorical(frame["level"], [*LEVELS, UNTAGGED])
    frame["type"] = pd.Categorical(frame["type"], TYPES)
    counts = Counter((trial.condition, trial.reply.outcome) for trial in trials)
    outcomes = {c: {outcome: counts[c, outcome] for outcome in OUTCOMES} for c in CONDITIONS}
    finding = Finding(condition_table(frame, seed), accuracy_by_inference(frame), outcomes)
    finding.relies_on, finding.reading = _read(finding, trials)
    return finding


def _read(finding: Finding, trials: Sequence[Trial]) -> tuple[str, str]:
    right, noisy, wrong = (finding.cell("accuracy", condition) for condition in CONDITIONS)
    if not (right and wrong and wrong["pairs"]):
        return "unclear", "Cannot tell: no choice or yes-no question has a reply under both contexts."
    guess = guessing_rate([t.question for t in trials if t.condition == "wrong" and t.correct is not None])
    drops, knows = wrong["delta_ci"][1] < 0, wrong["ci"][0] > guess
    relies_on, lead = {
        (True, False): ("context", "It uses its context."),
        (True, True): ("both", "It uses its context, and knows some answers without it."),
        (False, True): ("memory", "It answers from memory, and is not shown to need its context."),
        (False, False): ("unclear", "These questions cannot tell whether it uses its context."),
    }[drops, knows]
    sentences = [
        lead,
        f"It is right {right['mean']:.0%} of the time with the evidence and {wrong['mean']:.0%} without it; "
        f"guessing gives {guess:.0%}.",
    ]
    if noisy and noisy["pairs"] and noisy["delta_ci"][1] < 0:
        sentences.append(f"Noise misleads it, down to {noisy['mean']:.0%}.")
    if (ungrounded := finding.cell("ungrounded", "wrong")) and ungrounded["mean"]:
        sentences.append(
            f"Without the evidence, {ungrounded['mean']:.0%} of its replies are right but ungrounded."
        )
    return relies_on, " ".join(sentences)


def _gaps(generator: str, trials: Sequence[Trial]) -> Iterator[str]:
    replied = [trial for trial in trials if trial.reply.outcome != "missing"]
    unparseable = [trial for trial in trials if trial.reply.outcome == "unparseable"]
    counts = {
        "are missing and left out, as the call failed, was refused or was too long": len(trials)
        - len(replied),
        "could not be parsed; on a closed question that counts as wrong": len(unparseable),
        "were cut off unfinished; raise `max_output_tokens` in its table": sum(
            t.cut_off for t in unparseable
        ),
        "have no inference score, as the judge failed or found no claim to check": sum(
            trial.inference is None and trial.reply.outcome != "declined" for trial in replied
        ),
    }
    yield from (f"{generator}: {n} of {len(trials)} replies {what}." for what, n in counts.items() if n)


def _cautions(cases: Sequence[Case]) -> Iterator[str]:
    if missed := [case.question.id for case in cases if case.retrieval_missed]:
        yield (
            f"The top {PASSAGES} passages lacked a gold span for {len(missed)} of {len(cases)} questions "
            f"({listed(missed)}), so it was put into the right context."
        )
    if 0 < (closed := sum(case.question.type != "open" for case in cases)) < FEW_QUESTIONS:
        yield f"Accuracy rests on few questions ({closed}), so only a large change can be told from chance."
