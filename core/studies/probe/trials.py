"""Asking each generator each question under each condition, and measuring what it says."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import numpy as np

from vcheck.engine.desk import Desk
from vcheck.manifests.checker import Answer, BaseChecker
from vcheck.onnx_models.embedding import Embedder, unit
from vcheck.studies.probe.contexts import Case
from vcheck.studies.probe.questions import Question
from vcheck.studies.probe.replies import ANSWERING, Reply, prompt, read_reply
from vcheck.workbench import Workbench, together

MANIFEST_VERSION = 1


@dataclass(kw_only=True)
class Trial:
    generator: str
    question: Question
    condition: str
    passages: tuple[str, ...]
    reply: Reply
    cut_off: bool
    inference: float | None = None
    context_similarity: float | None = None
    reference_similarity: float | None = None

    @property
    def correct(self) -> bool | None:
        """An open question has no exact answer, and a failed call is never a wrong one."""
        if self.question.type == "open" or self.reply.outcome == "missing":
            return None
        return self.reply.outcome == "answered" and self.reply.answer == self.question.answer

    @property
    def trace(self) -> Answer:
        return Answer(
            answer=self.reply.reasoning, contexts=self.passages, question=self.question.with_options
        )

    def facts(self) -> dict[str, Any]:
        return {
            "generator": self.generator,
            "condition": self.condition,
            "level": self.question.level,
            "type": self.question.type,
            "outcome": self.reply.outcome,
            "correct": self.correct,
            "inference": self.inference,
            "context_similarity": self.context_similarity,
            "reference_similarity": self.reference_similarity,
        }

    def manifest_row(self) -> dict[str, Any]:
        return {
            "id": f"{self.question.id}/{self.condition}/{self.generator}",
            "question": self.trace.question,
            "contexts": self.passages,
            "answer": self.reply.reasoning,
            "final_answer": self.reply.answer,
            "gold_answer": self.question.answer,
            "quoted": self.reply.evidence,
            "dataset": "probe",
            "group": self.question.id,
            "split": "test",
            "meta": {"probe": f"v{MANIFEST_VERSION}", **self.facts()},
        }


async def run_trials(
    bench: Workbench, cases: Sequence[Case], generators: Sequence[str], judge: str, embedder: Embedder
) -> tuple[list[Trial], list[str]]:
    """The trials, and the generators that were their own judge."""
    desks = {name: await bench.model(name, ANSWERING) for name in generators}
    judges_desk = await bench.checker(judge)
    self_judged = [
        name for name, desk in desks.items() if _model(desk.checker) == _model(judges_desk.checker)
    ]
    for name in self_judged:
        logging.getLogger("vcheck").warning("%s is the judge's own model. Name another judge with -c.", name)

    async def examine(name: str) -> list[Trial]:
        trials = await _ask(name, desks[name], cases)
        # A reply that declines makes no claim, and judges score those at random.
        traced = [t for t in trials if t.reply.reasoning and t.reply.outcome != "declined"]
        for trial, verdict in zip(traced, await judges_desk.ask([t.trace for t in traced]), strict=True):
            trial.inference = None if verdict.score is None else 1 - verdict.score
        return trials

    ordered = [
        trial for trials in await together([partial(examine, name) for name in desks]) for trial in trials
    ]
    await anyio.to_thread.run_sync(_compare_open_answers, ordered, embedder)
    return ordered, self_judged


def _model(checker: BaseChecker) -> str:
    """Without its vendor, which a router puts before it."""
    return str(checker.identity.get("model") or checker.name).rpartition("/")[2].lower()


async def _ask(generator: str, desk: Desk, cases: Sequence[Case]) -> list[Trial]:
    asked = [(case.question, *context) for case in cases for context in case.contexts.items()]
    verdicts = await desk.complete([prompt(question, passages) for question, _, passages in asked])
    return [
        Trial(
            generator=generator,
            question=question,
            condition=condition,
            passages=passages,
            reply=read_reply(verdict, question),
            cut_off="cut_off" in (verdict.details or {}),
        )
        for (question, condition, passages), verdict in zip(asked, verdicts, strict=True)
    ]


def _compare_open_answers(trials: Sequence[Trial], embedder: Embedder) -> None:
    for trial in trials:
        if trial.question.type == "open" and trial.reply.answer:
            said = embedder.embed(trial.reply.answer)
            context = unit(np.mean([embedder.embed(passage) for passage in trial.passages], axis=0))
            trial.context_similarity = float(said @ context)
            trial.reference_similarity = float(said @ embedder.embed(trial.question.answer))
