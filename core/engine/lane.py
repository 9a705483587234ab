"""One checker's way through the rows: the cache first, then a pool of workers."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio
import msgspec
from anyio.streams.memory import MemoryObjectReceiveStream

from vcheck.engine.cache import Cache
from vcheck.engine.keys import identity_hash, input_key, verdict_without_call
from vcheck.engine.tally import Tally
from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.errors import CheckerStopped
from vcheck.manifests.rows import Row

log = logging.getLogger("vcheck")

MAX_HELD_ROWS = 4096
"""Bounds memory when a long stretch of identical rows waits for the first one's verdict."""

Item = tuple[int, Row]
"""A row, with the position of its manifest."""
Job = tuple[bytes, int]
"""An input's key and a repeat number."""
Batch = tuple[list[Item], Sequence[int]]
"""Rows, and the repeat numbers wanted of each."""
NextBatch = Callable[[], Awaitable[Batch | None]]
Emit = Callable[[Item, int, Verdict, bool], None]
"""Takes a row, a repeat number, the verdict, and whether that came from the cache."""


class Lane:
    """Verdicts cached before `since` are scored again."""

    def __init__(self, checker: BaseChecker, cache: Cache, emit: Emit, since: float) -> None:
        self.checker = checker
        self.tally = Tally()
        self._hash = identity_hash(checker)
        self._cache = cache
        self._emit = emit
        self._since = since
        self._waiting: dict[Job, list[Item]] = {}
        self._held = 0
        self._reported_exception = False

    async def run(self, next_batch: NextBatch) -> None:
        workers, size = self.checker.concurrency, self.checker.batch_size
        send, receive = anyio.create_memory_object_stream[list[Job]](workers)
        async with anyio.create_task_group() as group, send:
            with receive:
                for _ in range(workers):
                    group.start_soon(self._work, receive.clone())
            while batch := await next_batch():
                jobs = self._settle_known(*batch)
                for start in range(0, len(jobs), size):
                    try:  # `send` would let only one batch through per turn of the event loop
                        send.send_nowait(jobs[start : start + size])
                    except anyio.WouldBlock:
                        await send.send(jobs[start : start + size])
                while self._held > MAX_HELD_ROWS + 2 * workers * size:
                    await anyio.sleep(0.01)

    def _settle_known(self, items: list[Item], repeats: Sequence[int]) -> list[Job]:
        """Record what needs no call, and return the jobs that do.

        Nothing here awaits, so no verdict can pass from `_waiting` to the cache unseen.
        """
        keys = [input_key(self.checker, row.text) for _, row in items]
        jobs = []
        for repeat in repeats:
            known = self._cache.find(self._hash, keys, repeat, self._since)
            for key, item in zip(keys, items, strict=True):
                if plain := verdict_without_call(self.checker, item[1]):
                    self._record(item, repeat, plain, cached=False)
                elif key in known:
                    self._record(item, repeat, known[key], cached=True)
                else:
                    if (key, repeat) not in self._waiting:
                        jobs.append((key, repeat))
                    self._waiting.setdefault((key, repeat), []).append(item)
                    self._held += 1
        return jobs

    async def _work(self, batches: MemoryObjectReceiveStream[list[Job]]) -> None:
        with batches:
            async for jobs in batches:
                verdicts: Sequence[Verdict] = ()
                try:
                    verdicts = await self._check([self._waiting[job][0][1].text for job in jobs])
                finally:
                    self._book_spending(verdicts)
                for job, verdict in zip(jobs, verdicts, strict=True):
                    if verdict.final:
                        self._cache.add(self._hash, *job, verdict)
                        self.tally.unpriced += verdict.cost_usd is None
                await self._cache.committed(alone=self.checker.concurrency == 1)
                for job, verdict in zip(jobs, verdicts, strict=True):
                    for position, item in enumerate(self._waiting.pop(job)):
                        self._held -= 1
                        self._record(item, job[1], verdict, cached=position > 0 and verdict.final)

    def _book_spending(self, verdicts: Sequence[Verdict]) -> None:
        total = self.checker.spent_usd()
        if total is None:
            total = self.tally.spent_usd + sum(verdict.cost_usd or 0.0 for verdict in verdicts)
        if total > self.tally.spent_usd:
            self._cache.add_spending(self._hash, total - self.tally.spent_usd)
            self.tally.spent_usd = total

    async def _check(self, answers: list[Answer]) -> Sequence[Verdict]:
        if not self.tally.stopped:
            try:
                verdicts = await self.checker.check(answers)
                if len(verdicts) != len(answers):
                    return _failed(f"it gave {len(verdicts)} verdicts for {len(answers)} answers", answers)
                return [_vetted(verdict) for verdict in verdicts]
            except CheckerStopped as stop:
                if not self.tally.stopped:
                    self.tally.stopped = stop
                    log.error("%s stopped: %s", self.checker.name, stop)
            except Exception as error:
                return _failed(self._describe(error), answers)
        return _failed(f"the checker stopped: {self.tally.stopped}", answers)

    def _describe(self, error: Exception) -> str:
        """Name an exception without its message, which may quote the user's text."""
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}, line {frame.lineno}"
        if not self._reported_exception:
            self._reported_exception = True
            log.warning("%s raised %s: %s", self.checker.name, cause, error)
        return f"the checker raised {cause}"

    def _record(self, item: Item, repeat: int, verdict: Verdict, *, cached: bool) -> None:
        self._emit(item, repeat, verdict, cached)
        self.tally.count(verdict, cached, self.checker)


def _failed(reason: str, answers: Sequence[Answer]) -> list[Verdict]:
    return [Verdict(status="error", error=reason)] * len(answers)


def _vetted(verdict: Verdict) -> Verdict:
    """The last guard against a failure becoming a score, whoever wrote the checker."""
    if verdict.status != "ok":
        return msgspec.structs.replace(verdict, score=None)
    scores = (verdict.score, *(verdict.sentence_scores or ()))
    if all(score is not None and 0 <= score <= 1 for score in scores):
        return verdict
    return Verdict(status="error", error="the score is not a number from 0 to 1", cost_usd=verdict.cost_usd)
