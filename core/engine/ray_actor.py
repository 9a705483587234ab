"""What runs on a cluster's nodes: one checker, given batches of answers."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Sequence
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import anyio
from ray import cloudpickle

from vcheck.engine.keys import identity_hash
from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.errors import CheckerStopped

log = logging.getLogger("vcheck")

MAX_WARNINGS = 100

Build = Callable[[int], BaseChecker]
"""Makes the checker for so many cores. It travels as a pickle."""


class Ready(NamedTuple):
    identity_hash: str
    appetite: int
    """How many answers keep it busy."""


class Reply(NamedTuple):
    outcomes: list[Verdict | CheckerStopped]
    warnings: list[str]


class Actor:
    async def start(self, pickled: bytes, cores: int) -> Ready | str:
        """Or why the checker cannot run here."""
        self._warnings = BufferingHandler(MAX_WARNINGS)
        self._warnings.setLevel(logging.WARNING)
        log.addHandler(self._warnings)
        self._reported_exception = False

        def load() -> BaseChecker:
            build: Build = cloudpickle.loads(pickled)
            checker = build(cores)
            checker.prepare()
            return checker

        try:
            self._checker = await anyio.to_thread.run_sync(load)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        self._room = asyncio.Semaphore(self._checker.concurrency)
        return Ready(identity_hash(self._checker), self._checker.concurrency * self._checker.batch_size)

    async def check(self, answers: Sequence[Answer]) -> Reply:
        size = self._checker.batch_size
        batches = [answers[start : start + size] for start in range(0, len(answers), size)]
        outcomes = [outcome for some in await asyncio.gather(*map(self._check, batches)) for outcome in some]
        warnings = [record.getMessage() for record in self._warnings.buffer]
        self._warnings.flush()
        return Reply(outcomes, warnings)

    async def _check(self, answers: Sequence[Answer]) -> Sequence[Verdict | CheckerStopped]:
        """A failure costs these answers their scores, and no others that came with them."""
        try:
            async with self._room:
                verdicts = await self._checker.check(answers)
            if len(verdicts) == len(answers):
                return verdicts
            reason = f"it gave {len(verdicts)} verdicts for {len(answers)} answers"
        except CheckerStopped as stop:
            return [stop] * len(answers)
        except Exception as error:
            # Only the log gets the message, which may quote the user's text.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} at {Path(frame.filename).name}, line {frame.lineno}"
            if not self._reported_exception:
                self._reported_exception = True
                log.warning("%s raised %s: %s", self._checker.name, cause, error)
            reason = f"the checker raised {cause}"
        return [Verdict(status="error", error=reason)] * len(answers)
