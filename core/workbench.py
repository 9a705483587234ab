"""Checkers and chat models for the commands other than `score`, with its cache, transport and budget."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vcheck.catalogue import Catalogue, CheckerSpec
from vcheck.config import load_config
from vcheck.engine.desk import Desk, LaneDesk, desk_for
from vcheck.engine.runner import lane_group, prepare
from vcheck.engine.store import Store
from vcheck.manifests.checker import BaseChecker
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.score_files import default_store

if TYPE_CHECKING:
    from vcheck.clients.tasks import Task

Result = TypeVar("Result")


@dataclass(kw_only=True)
class Workbench:
    """Open every desk before asking any, so that a missing key is heard of before money is spent."""

    config: str | os.PathLike[str] | None = None
    store: str | os.PathLike[str] | None = None
    budget: float | None = None
    concurrency: int | None = None
    device: str = "auto"

    desks: dict[str, LaneDesk] = field(default_factory=dict, init=False)
    """By checker, and by model and task."""

    def __post_init__(self) -> None:
        self.catalogue = Catalogue(
            *load_config(self.config), device=self.device, concurrency=self.concurrency, budget=self.budget
        )

    async def run(self, work: Callable[["Workbench"], Awaitable[Result]]) -> Result:
        with ExitStack() as self._cleanup:
            async with lane_group(lambda: self.catalogue.transport) as self._tasks:
                try:
                    return await work(self)
                finally:
                    for desk in self.desks.values():
                        desk.close()

    async def checker(self, spec: CheckerSpec) -> Desk:
        checker = self.catalogue.shared(spec)
        if checker.name not in self.desks:
            await prepare([checker])
        return desk_for(checker, self._lane_desk)

    async def model(self, name: str, task: "Task") -> Desk:
        """A chat checker's model, to `complete` prompts."""
        from vcheck.clients.chat import ChatChecker

        checker = self.catalogue.build(name)
        if not isinstance(checker, ChatChecker):
            raise ConfigError(
                f"'{name}' cannot write, as this step needs. Name a chat model: a judge of "
                "`vcheck checkers`, or one such as openai/MODEL or ollama/MODEL."
            )
        checker.task = task
        await prepare([checker])
        return self._lane_desk(checker, f"{name} ({task.name})")

    @cached_property
    def opened_store(self) -> Store:
        """Made on first use, so that work with no calls leaves nothing behind."""
        return Store(Path(self.store or default_store()), self._cleanup)

    @property
    def spent_usd(self) -> float:
        return sum(desk.tally.spent_usd for desk in self.desks.values())

    @property
    def unfinished(self) -> int:
        """Calls that failed or found no budget. A rerun tries them again."""
        return sum(desk.tally.unfinished for desk in self.desks.values())

    def _lane_desk(self, checker: BaseChecker, title: str = "") -> LaneDesk:
        if (title := title or checker.name) not in self.desks:
            # A new dict, as the display reads the old one from another thread.
            self.desks = {**self.desks, title: LaneDesk(checker, self.opened_store.cache)}
            self._tasks.start_soon(self.desks[title].serve)
        return self.desks[title]


async def together(jobs: Sequence[Callable[[], Awaitable[Result]]]) -> list[Result]:
    """Do the jobs at once. Their results come in order; the first failure ends them all."""
    results: dict[int, Result] = {}

    async def run(place: int) -> None:
        results[place] = await jobs[place]()

    async with lane_group(lambda: None) as tasks:
        for place in range(len(jobs)):
            tasks.start_soon(run, place)
    return [results[place] for place in range(len(jobs))]
