"""The one runner: rows in, every checker side by side, records out."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from vcheck.engine.lane import Item, Lane
from vcheck.engine.outlet import Outlet
from vcheck.engine.spool import Spool

if TYPE_CHECKING:
    from vcheck.clients.transport import Transport


async def run_lanes(
    rows: Iterable[Item],
    lanes: Sequence[Lane],
    scratch: Path,
    outlet: Outlet | None,
    transport: "Transport | None",
) -> None:
    """Take every row through every lane. Rows that have to wait do so in the folder `scratch`."""
    finished = anyio.Semaphore(0)

    async def next_rows(consumer: int) -> list[Item]:
        if outlet:
            await outlet.room()
        return await spool.read(consumer)

    async def run_lane(consumer: int) -> None:
        await lanes[consumer].run(partial(next_rows, consumer))
        finished.release()

    with closing(Spool(scratch, len(lanes))) as spool:
        spool.start(rows)
        async with lane_group(lambda: transport) as tasks:
            if outlet:
                tasks.start_soon(outlet.pump)
            for consumer in range(len(lanes)):
                tasks.start_soon(run_lane, consumer)
            for _ in lanes:
                await finished.acquire()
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
