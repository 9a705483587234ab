"""Lanes for callers who need the verdicts in hand, and whose next questions may depend on them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import anyio
from msgspec.structs import replace

from vcheck.engine.cache import Cache
from vcheck.engine.combined import Combined
from vcheck.engine.lane import Batch, Emit, Item, Lane, NextBatch
from vcheck.engine.tally import Tally
from vcheck.manifests.checker import Answer, BaseChecker, Verdict, totals
from vcheck.manifests.errors import CheckerStopped
from vcheck.manifests.rows import Row

ROWS_AT_ONCE = 256
OPEN_BATCHES = 64


class Result(NamedTuple):
    verdict: Verdict
    cached: bool


class Desk:
    """One checker behind the cache. Any number of tasks may ask it at once."""

    checker: BaseChecker
    tallies: Sequence[Tally]
    """Of the lanes that do its calling."""

    async def results(self, rows: Sequence[Row], repeat: int = 0) -> list[Result]:
        raise NotImplementedError

    @property
    def stopped(self) -> CheckerStopped | None:
        return next((tally.stopped for tally in self.tallies if tally.stopped), None)

    async def score(self, rows: Sequence[Row]) -> list[Verdict]:
        """A verdict per row, in order. Raises `CheckerStopped` if the checker can do no more."""
        verdicts = [result.verdict for result in await self.results(rows)]
        if self.stopped and not all(verdict.final for verdict in verdicts):
            raise self.stopped
        return verdicts

    async def ask(self, answers: Sequence[Answer]) -> list[Verdict]:
        return await self.score([_nameless(answer) for answer in answers])

    async def complete(self, prompts: Sequence[str]) -> list[Verdict]:
        """For a model at a task. Each `text` is the reply, or None where `status` and `error` say why not."""
        return await self.ask([Answer(answer=prompt, contexts=("-",)) for prompt in prompts])


@dataclass
class _Order:
    size: int
    results: dict[int, Result] = field(default_factory=dict)
    ready: anyio.Event = field(default_factory=anyio.Event)


class LaneDesk(Desk):
    """It answers while `serve` runs, which is until `close`."""

    def __init__(self, checker: BaseChecker, cache: Cache, since: float = 0.0) -> None:
        self.checker = checker
        self.asked = 0
        self._lane = Lane(checker, cache, self._deliver, since)
        self.tally = self._lane.tally
        self.tallies = [self.tally]
        self._send, self._receive = anyio.create_memory_object_stream[Batch](math.inf)
        self._tickets = count()
        self._open: dict[int, tuple[_Order, int]] = {}

    async def serve(self) -> None:
        with self._receive:
            await self._lane.run(lambda: anext(self._receive, None))

    def close(self) -> None:
        self._send.close()

    async def results(self, rows: Sequence[Row], repeat: int = 0) -> list[Result]:
        order = _Order(len(rows))
        items = [(next(self._tickets), row) for row in rows]
        self._open.update({ticket: (order, place) for place, (ticket, _) in enumerate(items)})
        self.asked += len(rows)
        for start in range(0, len(items), ROWS_AT_ONCE):
            self._send.send_nowait((items[start : start + ROWS_AT_ONCE], [repeat]))
        if rows:
            await order.ready.wait()
        return [order.results[place] for place in range(len(rows))]

    def _deliver(self, item: Item, _repeat: int, verdict: Verdict, cached: bool) -> None:
        order, place = self._open.pop(item[0])
        order.results[place] = Result(verdict, cached)
        if len(order.results) == order.size:
            order.ready.set()


class CombinedDesk(Desk):
    checker: Combined

    def __init__(self, checker: Combined, members: Sequence[Desk]) -> None:
        self.checker, self._members = checker, members
        self.tallies = list({id(tally): tally for desk in members for tally in desk.tallies}.values())

    async def results(self, rows: Sequence[Row], repeat: int = 0) -> list[Result]:
        heard: list[list[Result]] = [[] for _ in rows]
        going = list(range(len(rows)))
        for member in self._members:
            for place, result in zip(
                going, await member.results([rows[at] for at in going], repeat), strict=True
            ):
                heard[place].append(result)
            going = [
                place
                for place in going
                if heard[place][-1].verdict.final
                and self.checker.wants_next([result.verdict for result in heard[place]])
            ]
        return list(map(self._decide, rows, heard))

    def _decide(self, row: Row, heard: Sequence[Result]) -> Result:
        verdicts = [result.verdict for result in heard]
        if (last := verdicts[-1]).final:
            verdict = self.checker.decide(verdicts)
            if (seen := self.checker.has_seen(row)) is not None:
                verdict = replace(verdict, details={**(verdict.details or {}), "seen": seen})
        else:  # A rerun will mend it, so nothing is decided, or paid for, without that member.
            name = self._members[len(heard) - 1].checker.name
            verdict = Verdict(status=last.status, error=f"{name}: {last.error}")
        return Result(replace(verdict, **totals(verdicts)), all(result.cached for result in heard))


def desk_for(checker: BaseChecker, lane_desk: Callable[[BaseChecker], LaneDesk]) -> Desk:
    """`lane_desk` must give the same desk each time for one checker, so that nothing is paid for twice."""
    if isinstance(checker, Combined):
        return CombinedDesk(checker, [desk_for(member, lane_desk) for member in checker.members])
    return lane_desk(checker)


class DeskLane:
    """Takes a run's rows to a desk: that of a combined checker, or of one that is also another's member."""

    def __init__(self, desk: Desk, emit: Emit) -> None:
        self.checker, self.tally = desk.checker, Tally()
        self._desk, self._emit = desk, emit

    async def run(self, next_batch: NextBatch) -> None:
        room = anyio.Semaphore(OPEN_BATCHES)
        async with anyio.create_task_group() as tasks:
            while batch := await next_batch():
                for repeat in batch[1]:
                    await room.acquire()
                    tasks.start_soon(self._score, batch[0], repeat, room)

    async def _score(self, items: Sequence[Item], repeat: int, room: anyio.Semaphore) -> None:
        results = await self._desk.results([row for _, row in items], repeat)
        self.tally.stopped = self._desk.stopped
        self.tally.spent_usd = sum(tally.spent_usd for tally in self._desk.tallies)
        self.tally.unpriced = sum(tally.unpriced for tally in self._desk.tallies)
        for item, (verdict, cached) in zip(items, results, strict=True):
            self._emit(item, repeat, verdict, cached)
            self.tally.count(verdict, cached, self.checker)
        room.release()


def _nameless(text: Answer) -> Row:
    names: dict[str, Any] = dict.fromkeys(("id", "dataset", "group", "split", "text_hash"), "")
    return Row(**names, question_hash=None, label=None, sentence_labels=None, meta=None, text=text)
