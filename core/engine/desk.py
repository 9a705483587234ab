"""A lane for callers who need the verdicts in hand, and whose next questions may depend on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import anyio

from vcheck.engine.cache import Cache
from vcheck.engine.lane import Item, Lane
from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.rows import Row

ROWS_AT_ONCE = 256


@dataclass
class _Order:
    size: int
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    ready: anyio.Event = field(default_factory=anyio.Event)


class Desk:
    """One checker behind the cache. While `serve` runs, any number of tasks may ask it at once."""

    def __init__(self, checker: BaseChecker, cache: Cache, since: float = 0.0) -> None:
        checker.datasets = None  # whoever asks must get an answer
        self.checker = checker
        self.asked = 0
        self._lane = Lane(checker, cache, self._deliver, since, 1)
        self.tally = self._lane.tally
        self._send, self._receive = anyio.create_memory_object_stream[list[Item]](math.inf)
        self._tickets = count()
        self._open: dict[int, tuple[_Order, int]] = {}

    async def serve(self) -> None:
        with self._receive:
            await self._lane.run(lambda: anext(self._receive, []))

    def close(self) -> None:
        self._send.close()

    async def score(self, rows: Sequence[Row]) -> list[Verdict]:
        """A verdict per row, in order. Raises `CheckerStopped` if the checker can do no more."""
        order = _Order(len(rows))
        items = [(next(self._tickets), row) for row in rows]
        self._open.update({ticket: (order, place) for place, (ticket, _) in enumerate(items)})
        self.asked += len(rows)
        waiting = iter(items)
        while some := list(islice(waiting, ROWS_AT_ONCE)):
            self._send.send_nowait(some)
        if rows:
            await order.ready.wait()
        verdicts = [order.verdicts[place] for place in range(len(rows))]
        if self.tally.stopped and not all(verdict.final for verdict in verdicts):
            raise self.tally.stopped
        return verdicts

    async def ask(self, answers: Sequence[Answer]) -> list[Verdict]:
        return await self.score([_nameless(answer) for answer in answers])

    async def complete(self, prompts: Sequence[str]) -> list[Verdict]:
        """For a model at a task. Each `text` is the reply, or None where `status` and `error` say why not."""
        return await self.ask([Answer(answer=prompt, contexts=("-",)) for prompt in prompts])

    def _deliver(self, item: Item, _repeat: int, verdict: Verdict, _cached: bool) -> None:
        order, place = self._open.pop(item[0])
        order.verdicts[place] = verdict
        if len(order.verdicts) == order.size:
            order.ready.set()


def _nameless(text: Answer) -> Row:
    names: dict[str, Any] = dict.fromkeys(("id", "dataset", "group", "split", "text_hash"), "")
    return Row(**names, question_hash=None, label=None, sentence_labels=None, meta=None, text=text)
