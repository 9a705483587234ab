"""One checker's actors, and the queue of answers that they share."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import anyio
import ray
from anyio.abc import TaskGroup
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from vcheck.engine.ray_actor import Actor, Ready, Reply
from vcheck.engine.ray_cluster import Node
from vcheck.manifests.checker import Answer, Verdict
from vcheck.manifests.errors import CheckerStopped, CheckerUnavailable

log = logging.getLogger("vcheck")

MAX_BATCH = 64
BATCH_SECONDS = 1.0
"""Batches grow until they take this long, which is about what a kill can cost."""
MAX_DEATHS = 3
"""Of actors, over one answer or in starting."""
MAX_FATAL_IN_A_ROW = 5
MAX_WARNINGS = 5

RemoteActor = ray.remote(Actor)


class Seat(NamedTuple):
    """The place of one actor: the cores it may use, and what it reserves of Ray."""

    node: Node
    cores: int
    num_cpus: float
    num_gpus: float


@dataclass(eq=False)
class _Ticket:
    answer: Answer
    deaths: int = 0
    outcome: Verdict | CheckerStopped | None = None
    done: anyio.Event = field(default_factory=anyio.Event)

    def settle(self, outcome: Verdict | CheckerStopped) -> None:
        self.outcome = outcome
        self.done.set()


class Pool:
    """Actors take answers as they have room, so a faster node does more."""

    def __init__(self, name: str, identity: str, pickled: bytes, seats: Callable[[Node], list[Seat]]) -> None:
        self.name, self._identity, self._seats = name, identity, seats
        self._pickled = ray.put(pickled)
        self.actors = 0
        """Working, or on their way."""
        self.started = anyio.Event()
        """Set once an actor is ready, or the pool has `stopped`."""
        self.stopped: CheckerStopped | None = None
        self._nodes: set[str] = set()
        self._queue: deque[_Ticket] = deque()
        self._arrival = anyio.Event()
        self._fatal_in_a_row = 0
        self._warned: set[str] = set()

    def spread(self, nodes: list[Node], tasks: TaskGroup) -> None:
        """Start actors on those of the nodes that are new."""
        for node in nodes:
            for seat in () if node.id in self._nodes else self._seats(node):
                self.actors += 1
                tasks.start_soon(self._keep_filled, seat)
            self._nodes.add(node.id)

    async def check(self, answer: Answer) -> Verdict:
        if self.stopped:
            raise self.stopped
        ticket = _Ticket(answer)
        self._queue.append(ticket)
        self._arrival.set()
        await ticket.done.wait()
        if isinstance(ticket.outcome, CheckerStopped):
            raise ticket.outcome
        assert ticket.outcome
        return ticket.outcome

    async def _keep_filled(self, seat: Seat) -> None:
        reason = await self._replace_actors(seat)
        self.actors -= 1
        if self.actors:
            self._warn(f"{self.name} goes on without an actor on {seat.node.address}: {reason}")
        else:
            self._stop(f"no node can run it. On {seat.node.address}: {reason}")

    async def _replace_actors(self, seat: Seat) -> str:
        """Each as it dies, until that is no use. Returns why."""
        false_starts = 0
        while false_starts < MAX_DEATHS:
            actor: Any = RemoteActor.options(
                num_cpus=seat.num_cpus,
                num_gpus=seat.num_gpus,
                scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node.id, soft=False),
            ).remote()
            try:
                ready: Ready | str = await actor.start.remote(self._pickled, seat.cores)
                if isinstance(ready, str):
                    return ready
                if ready.identity_hash != self._identity:
                    return "its identity differs there. Give it the same files and vcheck as the driver has."
                self.started.set()
                false_starts = 0
                await self._feed(actor, ready.appetite)
                self._warn(f"An actor of {self.name} died on {seat.node.address}. Its answers go to another.")
            except RayError:
                false_starts += 1
            finally:
                ray.kill(actor)
        return "the node is gone, or lacks vcheck or the memory. Ray's logs there say which."

    async def _feed(self, actor: Any, appetite: int) -> None:
        """Until the actor dies. A second batch waits there, so that it never idles."""
        room, size = anyio.Semaphore(2), appetite
        sent: set[_Ticket] = set()

        async def send(tickets: list[_Ticket]) -> None:
            nonlocal size
            started = time.monotonic()
            self._settle(tickets, await actor.check.remote([ticket.answer for ticket in tickets]))
            fitting = math.ceil(len(tickets) * BATCH_SECONDS / max(time.monotonic() - started, 1e-3))
            size = max(appetite, min(fitting, 2 * size, MAX_BATCH))
            sent.difference_update(tickets)
            room.release()

        try:
            async with anyio.create_task_group() as calls:
                while True:
                    await room.acquire()
                    await self._wait_for_answers()
                    if not self._queue[0].deaths:
                        calls.start_soon(send, self._take(size, sent))
                        continue
                    # A suspect runs alone, on an actor known to live, so that no other death is laid to it.
                    async with room:
                        await actor.check.remote([])
                        await send(self._take(1, sent))
        except* RayError:
            self._take_back(sent)

    async def _wait_for_answers(self) -> None:
        while not self._queue:
            if self._arrival.is_set():
                self._arrival = anyio.Event()
            await self._arrival.wait()

    def _take(self, size: int, sent: set[_Ticket]) -> list[_Ticket]:
        tickets = [self._queue.popleft() for _ in range(min(size, len(self._queue)))]
        sent.update(tickets)
        return tickets

    def _settle(self, tickets: list[_Ticket], reply: Reply) -> None:
        for ticket, outcome in zip(tickets, reply.outcomes, strict=True):
            self._fatal_in_a_row = 0
            ticket.settle(outcome)
        for message in reply.warnings:
            self._warn(message)

    def _take_back(self, tickets: set[_Ticket]) -> None:
        """Suspects go to the front, so none is ever taken into a batch."""
        for ticket in tickets:
            ticket.deaths += 1
            if ticket.deaths < MAX_DEATHS:
                self._queue.appendleft(ticket)
            else:
                self._fatal_in_a_row += 1
                ticket.settle(Verdict(status="error", error=f"{MAX_DEATHS} actors died over this answer"))
        self._arrival.set()
        if self.stopped or self._fatal_in_a_row >= MAX_FATAL_IN_A_ROW:
            self._stop("every answer kills its actor. Try it with --engine local to see why.")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or CheckerUnavailable(reason)
        while self._queue:
            self._queue.popleft().settle(self.stopped)
        self.started.set()

    def _warn(self, message: str) -> None:
        """A hundred actors would say the same thing a hundred times."""
        if message not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(message)
            log.warning("%s", message)
