"""Judges that grade a dissent's rationale, one criterion apiece."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from vcheck.clients.prompts import fill, tagged, wordings
from vcheck.clients.tasks import Task, first_object, object_schema
from vcheck.engine.desk import Desk
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.rows import Row
from vcheck.studies.review.candidates import Dissent
from vcheck.workbench import Workbench

CRITERIA = ("completeness", "coherence", "faithfulness")
ROOM_TO_GRADE = 300

Grade = Literal["passed", "failed", "pending"]


class Screen:
    """A rationale meets the next judge only once it has passed the one before, which saves calls."""

    def __init__(self, desks: dict[str, Desk]) -> None:
        self._desks = desks
        self.passed = Counter(dict.fromkeys(desks, 0))
        """Rationales, by criterion."""

    @classmethod
    async def open(cls, bench: Workbench, judges: Sequence[str]) -> "Screen":
        if len(judges) not in (1, len(CRITERIA)):
            raise ConfigError(f"name one --judge for all the criteria, or one each: {', '.join(CRITERIA)}.")
        names = list(judges) * (len(CRITERIA) // len(judges))
        return cls(
            {each: await bench.model(name, _task(each)) for each, name in zip(CRITERIA, names, strict=True)}
        )

    async def grade(self, row: Row, dissent: Dissent) -> Grade:
        if not dissent.rationale:
            return "pending"
        verdict = wordings("audit")["verdicts"]["supported" if row.label else "hallucinated"]
        material = fill(wordings("chat")["material"], row.text)
        prompt = "\n\n".join((material, tagged("rationale", dissent.rationale), tagged("verdict", verdict)))
        for criterion, desk in self._desks.items():
            (reply,) = await desk.complete([prompt])
            if reply.text is None:
                return "pending"
            if not _passes(reply.text):
                return "failed"
            self.passed[criterion] += 1
        return "passed"


def _task(criterion: str) -> Task:
    words = wordings("audit")
    parts = (words["frame"], words["criteria"][criterion], wordings("chat")["guard"], words["reply"])
    return Task(
        name=criterion,
        system="\n\n".join(parts),
        max_output_tokens=ROOM_TO_GRADE,
        schema=object_schema(reason={"type": "string"}, passes={"type": "boolean"}),
        parse=_passes,
    )


def _passes(reply: str) -> bool:
    passes = first_object(reply).get("passes")
    if passes not in (True, False):
        raise ValueError("no grade")
    return bool(passes)
