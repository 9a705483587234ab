"""A scoring run, from the user's arguments to the files in the store."""

import importlib.util
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vcheck.catalogue import Catalogue, CheckerSpec
from vcheck.config import load_config
from vcheck.engine import timing
from vcheck.engine.cache import Cache
from vcheck.engine.combined import Combined, leaves
from vcheck.engine.desk import DeskLane, LaneDesk, desk_for
from vcheck.engine.keys import identity_hash
from vcheck.engine.lane import Lane
from vcheck.engine.output import RunOutput
from vcheck.engine.runner import prepare, run_lanes
from vcheck.engine.shards import Shard
from vcheck.engine.store import CACHE_FILE, Store, origin_of
from vcheck.engine.tally import Tally
from vcheck.manifests.checker import BaseChecker
from vcheck.manifests.errors import ConfigError, RunAborted, StoreError, suggestion
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.score_files import default_store
from vcheck.manifests.shapes.imported import ImportedChecker
from vcheck.manifests.sources import open_sources

if TYPE_CHECKING:
    import pandas as pd

    from vcheck.forecast import Forecast

log = logging.getLogger("vcheck")

ENGINES = ("local", "ray")
SHARED_OPTIONS = ("limit", "keep", "map", "label_means", "repeat", "concurrency", "timing")


@dataclass(frozen=True)
class Run:
    """What a run did, and where its records are."""

    files: tuple[Path, ...]
    """The scores files, one per manifest and checker."""
    rows: int
    bad_rows: int
    """Rows that could not be read. Each was reported to the `vcheck` logger."""
    unfinished: int
    """Records whose status is `error` or `skipped`. A rerun tries them again."""
    spent_usd: float
    """What this run cost, as far as prices are known. Cached verdicts add nothing."""

    @property
    def complete(self) -> bool:
        """Whether every row has a final verdict from every checker."""
        return not (self.bad_rows or self.unfinished)

    def to_frame(self) -> "pd.DataFrame":
        """The score records, ready for `vcheck.stats`."""
        from vcheck.results import read_scores

        return read_scores(*self.files)


@dataclass(kw_only=True)
class Scoring:
    """One run. The fields are the arguments of `vcheck.score`; the rest can be watched as it goes."""

    manifests: Any
    checkers: Sequence[CheckerSpec] = ()
    config: str | os.PathLike[str] | None = None
    store: str | os.PathLike[str] | None = None
    name: str | None = None
    limit: int | None = None
    keep: Sequence[str] = ()
    map: Mapping[str, str] | None = None
    label_means: str | None = None
    refresh: Sequence[str] = ()
    concurrency: int | None = None
    device: str = "auto"
    budget: float | None = None
    repeat: int = 1
    timing: bool = False
    shard: str | None = None
    engine: str = "local"

    tallies: Mapping[str, Tally] = field(default_factory=dict, init=False)
    store_spend: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        self._vet_arguments()
        self._shard = None if self.shard is None else Shard.parse(self.shard)
        self._suffix = ("-timing" if self.timing else "") + (f"-limit{self.limit}" if self.limit else "")
        limit = self.limit or (timing.DEFAULT_ROWS if self.timing else None)
        sources = open_sources(self.manifests)
        self._root = Path(self.store or default_store())
        self._catalogue = Catalogue(
            *load_config(self.config), device=self.device, concurrency=self.concurrency, budget=self.budget
        )
        self._checkers = self._catalogue.build_all(self.checkers)
        self._callers = leaves(self._checkers)
        if self.timing and self._callers != self._checkers:
            raise ConfigError("a saved checker makes no call of its own. Time its members instead.")
        imports = [checker for checker in self._callers if isinstance(checker, ImportedChecker)]
        self.reader = ManifestReader(
            sources,
            keep=self.keep,
            limit=limit,
            map=self.map,
            label_means=self.label_means,
            imports=imports or None,
            wanted=self._shard.holds if self._shard else lambda _: True,
        )
        names = [checker.name for checker in (*self._checkers, *self._callers)]
        if stranger := next((name for name in self.refresh if name not in names), None):
            raise ConfigError(
                f"cannot refresh '{stranger}', which is not in this run. {suggestion(stranger, names)}"
            )
        named = [checker for checker in self._checkers if checker.name in self.refresh]
        self._refreshed = {*self.refresh, *(checker.name for checker in leaves(named))}

    async def run(self, *, stream_to: int | None = None, on_start: Callable[[], None] = lambda: None) -> Run:
        """Score everything. `stream_to` is a file descriptor that gets each record as well."""
        async with self._prepared() as self._checkers:
            return await self._score(stream_to, on_start)

    async def _score(self, stream_to: int | None, on_start: Callable[[], None]) -> Run:
        with ExitStack() as cleanup:
            store = Store(self._root, cleanup)
            output = RunOutput(store, self.reader.sources, self.name, self._suffix, stream_to, self._shard)
            lanes, desks = self._lanes(store.cache, output)
            calling: list[Lane | LaneDesk] = [*(lane for lane in lanes if isinstance(lane, Lane)), *desks]
            self.tallies = {lane.checker.name: lane.tally for lane in lanes}
            on_start()
            try:
                with store.guard():
                    await run_lanes(
                        self.reader,
                        lanes,
                        desks,
                        self.repeat,
                        store.root,
                        output.outlet,
                        self._catalogue.transport,
                    )
                    options = {name: getattr(self, name) for name in SHARED_OPTIONS}
                    used = [bool(progress.good) for progress in self.reader.progress]
                    files = output.publish(self._catalogue.shareable_table, options, used)
                    for lane in calling:
                        if not lane.tally.unfinished:
                            store.cache.set_refresh_cutoff(self._scope(lane.checker), 0)
                    self.store_spend = store.cache.total_spend()
            except StoreError as error:
                raise RunAborted(str(error)) from None
        return Run(
            files=files,
            rows=self.reader.rows,
            bad_rows=self.reader.bad_rows,
            unfinished=sum(tally.unfinished for tally in self.tallies.values()),
            spent_usd=sum(lane.tally.spent_usd for lane in calling),
        )

    def dry_run(self) -> list["Forecast"]:
        """What `run` would take. It needs no key, and writes nothing."""
        from vcheck.forecast import forecast

        for checker in self._callers:
            checker.plan()
        if self._callers != self._checkers:
            log.info("Each member of a saved checker is counted on every answer. A cascade takes less.")
        checkers = leaves(self._as_run())
        path = self._root / CACHE_FILE
        with closing(Cache(path)) if path.exists() else nullcontext() as cache:
            since = {checker.name: self._cutoff(checker, cache) if cache else 0 for checker in checkers}
            return forecast(self.reader, checkers, cache, since, self.repeat)

    def _vet_arguments(self) -> None:
        for name in ("limit", "concurrency", "repeat"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ConfigError(f"{name} must be at least 1.")
        if self.engine not in ENGINES:
            raise ConfigError(f"there is no engine '{self.engine}'. {suggestion(self.engine, ENGINES)}")
        if self.timing and (self.engine == "ray" or self.shard):
            raise ConfigError("--timing makes one request at a time. Leave out --shard and --engine.")
        if self.engine == "ray" and not importlib.util.find_spec("ray"):
            raise ConfigError("--engine ray needs Ray. Install vcheck with its extra: pip install '.[ray]'.")

    @asynccontextmanager
    async def _prepared(self) -> AsyncIterator[list[BaseChecker]]:
        if self.engine == "ray":
            from vcheck.engine.ray_engine import on_ray

            async with on_ray(self._checkers, self._catalogue) as checkers:
                yield checkers
        else:
            await prepare(self._checkers)
            yield self._checkers

    def _as_run(self) -> list[BaseChecker]:
        return timing.one_at_a_time(self._checkers) if self.timing else self._checkers

    def _lanes(self, cache: Cache, output: RunOutput) -> tuple[list[Lane | DeskLane], list[LaneDesk]]:
        """A member has one desk, which serves it under its own name too, so that nothing is paid twice."""
        checkers = self._as_run()
        since = {checker.name: self._cutoff(checker, cache) for checker in leaves(checkers)}
        members = leaves(checker for checker in checkers if isinstance(checker, Combined))
        desks = {member.name: LaneDesk(member, cache, since[member.name]) for member in members}
        lanes: list[Lane | DeskLane] = [
            DeskLane(desk_for(checker, lambda member: desks[member.name]), output.writer(checker))
            if isinstance(checker, Combined) or checker.name in desks
            else Lane(checker, cache, output.writer(checker), since[checker.name])
            for checker in checkers
        ]
        for checker in leaves(checkers):
            if since[checker.name]:
                cache.set_refresh_cutoff(self._scope(checker), since[checker.name])
        return lanes, list(desks.values())

    def _cutoff(self, checker: BaseChecker, cache: Cache) -> float:
        return cache.refresh_cutoff(self._scope(checker), requested=checker.name in self._refreshed)

    def _scope(self, checker: BaseChecker) -> str:
        """A refresh is of these manifests alone: it ages no verdict for the others in the store."""
        origins = sorted(origin_of(source, self._root) for source in self.reader.sources)
        suffix = self._suffix + (self._shard.suffix if self._shard else "")
        return " ".join((identity_hash(checker), *origins, self.name or "", suffix))
