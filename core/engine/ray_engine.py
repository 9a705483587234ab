"""The Ray engine. The driver keeps the runner, cache, keys, limits and budget; actors only compute."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial

import anyio
from anyio.abc import TaskGroup

from vcheck.catalogue import Catalogue
from vcheck.engine.combined import Combined, leaves
from vcheck.engine.keys import identity_hash
from vcheck.engine.ray_checkers import StandIn, for_model, for_users_own
from vcheck.engine.ray_cluster import connected, living_nodes
from vcheck.engine.ray_pool import MAX_BATCH, Pool
from vcheck.engine.runner import lane_group, prepare
from vcheck.manifests.checker import BaseChecker
from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.local import LocalChecker

log = logging.getLogger("vcheck")

NODE_SEARCH_SECONDS = 5
PATIENCE_SECONDS = 60
BATCHES_PER_ACTOR = 3
"""Two are with the actor, and one is being gathered."""


@asynccontextmanager
async def on_ray(checkers: Sequence[BaseChecker], catalogue: Catalogue) -> AsyncIterator[list[BaseChecker]]:
    """The checkers, prepared, with stand-ins for the local models and the user's own."""
    movable = [
        each for each in leaves(checkers) if isinstance(each, LocalChecker) or each in catalogue.origins
    ]
    if not movable:
        log.info("Ray is not used: remote checkers and baselines run in this process.")
        await prepare(checkers)
        yield list(checkers)
        return
    with connected():
        stand_ins = {checker: _stand_in(checker, catalogue) for checker in movable}
        placed = [_placed(checker, stand_ins) for checker in checkers]
        await prepare(placed)
        async with lane_group(lambda: None) as tasks:
            await _start_actors(list(stand_ins.values()), tasks)
            yield placed
            tasks.cancel_scope.cancel()


def _stand_in(checker: BaseChecker, catalogue: Catalogue) -> StandIn:
    has_gpus = any(node.gpus for node in living_nodes())
    if catalogue.device == "cuda" and not has_gpus:
        raise ConfigError("Cannot use --device cuda: no node of the Ray cluster has a GPU. Use --device cpu.")
    if isinstance(checker, LocalChecker):
        return for_model(checker, catalogue.device, cluster_has_gpus=has_gpus)
    return for_users_own(checker, catalogue.origins[checker], catalogue.device, catalogue.concurrency)


def _placed(checker: BaseChecker, stand_ins: Mapping[BaseChecker, StandIn]) -> BaseChecker:
    if isinstance(checker, Combined):
        checker.members = [_placed(member, stand_ins) for member in checker.members]
    return stand_ins.get(checker, checker)


async def _start_actors(stand_ins: Sequence[StandIn], tasks: TaskGroup) -> None:
    """Returns once each checker has an actor ready. The others join as they come."""
    nodes = living_nodes()
    for each in stand_ins:
        sharers = sum(other.on_gpu == each.on_gpu for other in stand_ins)
        each.pool = Pool(each.name, identity_hash(each), each.pickled, partial(each.seats, sharers=sharers))
        each.pool.spread(nodes, tasks)
        if not (actors := each.pool.actors):
            raise ConfigError("no node of the Ray cluster has a CPU to give. Start its workers first.")
        each.concurrency = actors * BATCHES_PER_ACTOR * MAX_BATCH
        where = "GPUs" if each.on_gpu else "CPUs"
        log.info("%s runs on Ray's %s, in %d actor%s.", each.name, where, actors, "s" * (actors > 1))
    tasks.start_soon(_welcome_new_nodes, [each.pool for each in stand_ins], tasks)
    for each in stand_ins:
        with anyio.move_on_after(PATIENCE_SECONDS) as patience:
            await each.pool.started.wait()
        if patience.cancelled_caught:
            log.info("Waiting for %s to load, or for other jobs to make room: see `ray status`.", each.name)
            await each.pool.started.wait()
        if each.pool.stopped:
            advice = " To leave the GPUs alone, use --device cpu." * each.on_gpu
            raise ConfigError(f"cannot start {each.name}: {each.pool.stopped}{advice}")


async def _welcome_new_nodes(pools: Sequence[Pool], tasks: TaskGroup) -> None:
    while True:
        await anyio.sleep(NODE_SEARCH_SECONDS)
        nodes = await anyio.to_thread.run_sync(living_nodes, abandon_on_cancel=True)
        for pool in pools:
            pool.spread(nodes, tasks)
