"""How often the probe's intervals hold the truth, and what it makes of generators whose habits are known.

python benchmarks/probe.py
"""

from collections import Counter
from dataclasses import replace
from itertools import cycle, islice
from string import ascii_uppercase as LETTERS

import numpy as np

from vcheck.stats.conditions import interval
from vcheck.studies.probe.findings import build_report
from vcheck.studies.probe.inputs import read_guideline
from vcheck.studies.probe.questions import Question, read_questions
from vcheck.studies.probe.replies import Reply
from vcheck.studies.probe.trials import Trial

SIZES = (5, 15, 50)
SAMPLES, RUNS = 1000, 200
CHANGES = [(0.05, 0), (0.1, 0.1), (0.3, 0.05), (0.5, 0.1), (0.7, 0), (0.9, 0)]
"""The chances that a question is lost, and that it is gained, with the other context."""
HABITS = {"reader": (0.9, 0), "memoriser": (0.8, 0.8), "guesser": (0, 0)}
"""The chances of knowing the answer with the evidence and without. Otherwise it guesses."""

rng = np.random.default_rng(0)


def coverage(size: int, lost: float, gained: float) -> float:
    samples = rng.choice([-1.0, 0, 1], (SAMPLES, size), p=[lost, 1 - lost - gained, gained])
    low, high = np.transpose([interval(sample, -1, 1, 0) for sample in samples])
    return float(np.mean((low <= gained - lost) & (gained - lost <= high)))


def trial(question: Question, condition: str, knows: float) -> Trial:
    guess = rng.choice(list(LETTERS[: len(question.options)]) or ["yes", "no"])
    reply = Reply("answered", question.answer if rng.random() < knows else str(guess))
    return Trial(
        generator="g", question=question, condition=condition, passages=(), reply=reply, cut_off=False
    )


def reading(questions: list[Question], habit: tuple[float, float]) -> str:
    trials = [trial(q, *known) for q in questions for known in zip(("right", "wrong"), habit, strict=True)]
    return build_report([], trials, [], judge="", embedding="", seed=0).generators["g"].relies_on


if __name__ == "__main__":
    example = read_questions("example:questions", read_guideline("example:guideline"))
    closed = [question for question in example if question.type != "open"]
    for size in SIZES:
        print(f"{size} questions: lowest coverage {min(coverage(size, *each) for each in CHANGES):.1%}")
        questions = [replace(q, id=str(number)) for number, q in enumerate(islice(cycle(closed), size))]
        for name, habit in HABITS.items():
            counts = Counter(reading(questions, habit) for _ in range(RUNS))
            print(f"  {name}:", ", ".join(f"{what} {n / RUNS:.1%}" for what, n in counts.most_common()))
