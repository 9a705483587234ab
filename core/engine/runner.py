"""The one runner: rows in, every checker side by side, records out."""

import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from vcheck.engine.combined import Combined, leaves
from vcheck.engine.desk import DeskLane, LaneDesk
from vcheck.engine.keys import is_meant_for
from vcheck.engine.lane import Batch, Item, Lane
from vcheck.engine.outlet import Outlet
from vcheck.engine.spool import Spool
from vcheck.manifests.checker import BaseChecker
from vcheck.manifests.shapes.imported import ImportedChecker

if TYPE_CHECKING:
    from vcheck.clients.transport import Transport

log = logging.getLogger("vcheck")


async def prepare(checkers: Sequence[BaseChecker]) -> None:
    # Free ones last: a missing key should be heard of before a model is downloaded, not after.
    callers = sorted(leaves(checkers), key=lambda checker: checker.free)
    for checker in (*callers, *(checker for checker in checkers if isinstance(checker, Combined))):
        await anyio.to_thread.run_sync(checker.prepare, abandon_on_cancel=True)


async def run_lanes(
    rows: Iterable[Item],
    lanes: Sequence[Lane | DeskLane],
    desks: Collection[LaneDesk],
    repeats: int,
    scratch: Path,
    outlet: Outlet | None,
    transport: "Transport | None",
) -> None:
    """Take every row through every lane. Rows that have to wait do so in the folder `scratch`.

    `desks` are those that the lanes of combined checkers ask.
    """
    finished = anyio.Semaphore(0)

    async def next_batch(consumer: int) -> Batch | None:
        lane = lanes[consumer]
        if outlet:
            await outlet.room()
        if not (read := await spool.read(consumer)):
            return None
        items = [item for item in read if is_meant_for(lane.checker, item[1])]
        lane.tally.passed_over += len(read) - len(items)
        # A score that came with the row would pass for a perfectly stable one.
        return items, range(1 if isinstance(lane.checker, ImportedChecker) else repeats)

    async def run_lane(consumer: int) -> None:
        lane = lanes[consumer]
        await lane.run(partial(next_batch, consumer))
        if lane.tally.passed_over and not lane.tally.done:
            log.warning("%s scored nothing: no row is of a data set in its `datasets`.", lane.checker.name)
        finished.release()

    with closing(Spool(scratch, len(lanes))) as spool:
        spool.start(rows)
        async with lane_group(lambda: transport) as tasks:
            if outlet:
                tasks.start_soon(outlet.pump)
            for desk in desks:
                tasks.start_soon(desk.serve)
            for consumer in range(len(lanes)):
                tasks.start_soon(run_lane, consumer)
            for _ in lanes:
                await finished.acquire()
            for desk in desks:
                desk.close()
            if outlet:
                outlet.close()


@asynccontextmanager
async def lane_group(transport: Callable[[], "Transport | None"]) -> AsyncIterator[TaskGroup]:
    """A task group for lanes. However it ends, the requests in flight may still bring their verdicts home."""
    try:
        async with anyio.create_task_group() as tasks:
            try:
                yield tasks
            except BaseException:
                tasks.cancel_scope.cancel()
                raise
            finally:
                # Here, since on Ctrl-C or a failure the group goes on to wait for its requests.
                if used := transport():
                    used.wind_down()
    except BaseExceptionGroup as group:
        raise _first(group) from None
    finally:
        if used := transport():
            await used.close()


def _first(error: BaseException) -> BaseException:
    """Tasks that fail together, as on a full disk, fail for one reason."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
