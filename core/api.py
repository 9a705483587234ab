"""`vcheck.score` and its async twin."""

import asyncio
import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, Literal, ParamSpec, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

from vcheck.catalogue import CheckerSpec
from vcheck.scoring import Run, Scoring

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Item = TypeVar("Item")


async def score_async(
    manifests: str | os.PathLike[str] | Iterable[Any],
    checkers: CheckerSpec | Sequence[CheckerSpec] = (),
    *,
    config: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    name: str | None = None,
    limit: int | None = None,
    keep: str | Sequence[str] = (),
    map: Mapping[str, str] | None = None,
    label_means: Literal["hallucinated", "faithful"] | None = None,
    refresh: str | Sequence[str] = (),
    concurrency: int | None = None,
    device: Literal["auto", "cuda", "cpu"] = "auto",
    budget: float | None = None,
    repeat: int = 1,
    timing: bool = False,
    shard: str | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Run:
    """Score answers with checkers, through the cache, and write the records to the store.

    Args:
        manifests: A path, a list of paths, an iterable of rows as dicts, or a DataFrame.
        checkers: Names, `"mine.py:check"`, functions from an `Answer` to a float, or `Checker`s.
            With none, the configured default: `nli`, `length` and `novel-words`.
        config: The configuration file, if not `./vcheck.toml`.
        store: The store, if not `$VCHECK_STORE` or `./vcheck-scores`.
        name: The folder in the store, if not the manifest's stem.
        limit: Score only so many rows of each manifest.
        keep: Fields of the rows to copy into each record's `meta`.
        map: Where fields are, if not where the file's shape has them: `{"answer": "reply.text"}`.
        label_means: What yes, true and 1 mean in the label column.
        refresh: Checkers whose cached verdicts are to be scored again.
        concurrency: Calls in flight per remote or custom checker.
        device: Where local models run.
        budget: The most, in US dollars, that the remote checkers may spend in this run.
        repeat: Score each row so many times, to see how stable a checker is.
        timing: Measure latency: one request at a time, on 100 rows unless `limit` says otherwise.
        shard: Score only one part of the rows: `"0/4"` to `"3/4"`. `vcheck merge` joins the parts.
        engine: With `"ray"`, local models and your own functions run on a Ray cluster.

    Raises:
        VcheckError: The run could not start, or not go on. Verdicts already made are kept. A bad row
            or a failed call raises nothing: see `Run.complete`.
    """
    return await Scoring(
        manifests=manifests,
        checkers=_as_list(checkers),
        config=config,
        store=store,
        name=name,
        limit=limit,
        keep=_as_list(keep),
        map=map,
        label_means=label_means,
        refresh=_as_list(refresh),
        concurrency=concurrency,
        device=device,
        budget=budget,
        repeat=repeat,
        timing=timing,
        shard=shard,
        engine=engine,
    ).run()


def _as_list(given: Item | Sequence[Item]) -> list[Item]:
    return list(given) if isinstance(given, list | tuple | set) else [given]  # type: ignore[list-item]


def blocking(function: Callable[Arguments, Coroutine[Any, Any, Result]]) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def wait_for(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        call = functools.partial(function, *args, **kwargs)
        if not _loop_is_running():
            return anyio.run(call)
        # As in a notebook: this thread's loop is taken, so the work gets another.
        with start_blocking_portal() as portal:
            result: Result = portal.call(call)
            return result

    wait_for.__name__ = wait_for.__qualname__ = function.__name__.removesuffix("_async")
    return wait_for


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


score = blocking(score_async)
