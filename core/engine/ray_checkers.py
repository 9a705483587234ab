"""Stand-ins on the driver for the checkers that run in actors."""

import copy
import inspect
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import msgspec
from ray import cloudpickle

from vcheck.custom import FunctionChecker, adopt, load_from_file
from vcheck.engine.ray_actor import Build
from vcheck.engine.ray_cluster import Node
from vcheck.engine.ray_pool import Pool, Seat
from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.local import LocalChecker

CORES_PER_MODEL = 4
"""A model runs that many rows at once, a core each."""
_COPIED = ("name", "kind", "family", "reads_question", "reads_sentences", "datasets", "variant_of")


class StandIn(BaseChecker):
    """It has the identity of the driver's own checker. An actor whose checker has another is not used."""

    pool: Pool

    def __init__(self, checker: BaseChecker, build: Build, cores: int, *, on_gpu: bool) -> None:
        self._checker, self._cores, self.on_gpu = checker, cores, on_gpu
        self.pickled = _pickled(build, checker.name)
        for attribute in _COPIED:
            setattr(self, attribute, getattr(checker, attribute))

    def prepare(self) -> None:
        if isinstance(self._checker, LocalChecker):  # it need not be loaded to tell its identity
            self._checker.install()
            self._checker.plan()
        else:
            self._checker.prepare()
        self.identity = self._checker.identity

    def seats(self, node: Node, sharers: int) -> list[Seat]:
        """It reserves its part of a GPU or of the cores, and may use them all while the others idle."""
        share = (10_000 // sharers) / 10_000
        if self.on_gpu:
            return [Seat(node, max(1, node.cores // node.gpus), 0, share) for _ in range(node.gpus)]
        count = node.cores and max(1, node.cores // self._cores)
        cores = min(node.cores, self._cores)
        # Ray takes a fraction only below 1.
        return [Seat(node, cores, cores // sharers or share, 0)] * count

    async def check(self, answers: Sequence[Answer]) -> list[Verdict]:
        return [await self.pool.check(answer) for answer in answers]


def for_model(checker: LocalChecker, device: str, *, cluster_has_gpus: bool) -> StandIn:
    """Device and precision are settled here, by the cluster's hardware and not by the driver's."""
    settings = copy.copy(checker.settings)
    on_gpu = cluster_has_gpus and device != "cpu" and settings.precision != "int8"
    if device == "cuda" and not on_gpu:
        raise ConfigError(f'{checker.name} has precision = "int8", which needs the CPU. Use --device cpu.')
    if on_gpu and settings.precision == "auto":
        settings.precision = "fp16" if checker.half_is_safe else "fp32"
    if path := checker.checkpoint.path:
        settings.model = str(path.absolute())
    kind = type(checker)
    on_driver = kind(checker.name, settings, "cpu")
    on_driver.kind, on_driver.datasets, on_driver.variant_of = "local", checker.datasets, checker.variant_of
    build = partial(_model, kind, checker.name, settings, "cuda" if on_gpu else "cpu")
    return StandIn(on_driver, build, settings.threads or CORES_PER_MODEL, on_gpu=on_gpu)


def for_users_own(checker: BaseChecker, origin: Any, device: str, concurrency: int | None) -> StandIn:
    """`origin` is the object that it was made from, or a file and the name of one in that."""
    with ExitStack() as pickling:
        if isinstance(origin, tuple):
            path, attribute = origin
            build = partial(_from_file, path.resolve(), path.name, path.read_bytes(), attribute, concurrency)
        else:
            # The code itself travels, as a node's copy of its module may be older, or missing.
            module = inspect.getmodule(getattr(origin, "func", origin))
            if module and "-packages" not in (getattr(module, "__file__", None) or "-packages"):
                cloudpickle.register_pickle_by_value(module)
                pickling.callback(cloudpickle.unregister_pickle_by_value, module)
            identity = checker.identity if isinstance(checker, FunctionChecker) else None
            build = partial(_from_object, origin, identity, concurrency)
        return StandIn(checker, build, 1, on_gpu=device == "cuda")


def _pickled(build: Build, name: str) -> bytes:
    try:
        return cast(bytes, cloudpickle.dumps(build))
    except Exception as error:  # Pickling runs the objects' own code.
        raise ConfigError(
            f"cannot send {name} to the cluster ({error}). Put it in a file, and name that: mine.py:check."
        ) from None


def _model(kind: type[LocalChecker], name: str, settings: Any, device: str, cores: int) -> BaseChecker:
    return kind(name, msgspec.structs.replace(settings, threads=cores), device)


def _from_file(
    path: Path, name: str, source: bytes, attribute: str, concurrency: int | None, _cores: int
) -> BaseChecker:
    """The node's own file if it is the same, so that what lies beside it is found; else the driver's."""
    with suppress(OSError):
        if path.name == name and path.read_bytes() == source:
            return load_from_file(path, attribute, concurrency=concurrency)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(source)
        return load_from_file(Path(folder) / name, attribute, concurrency=concurrency)


def _from_object(thing: Any, identity: Any, concurrency: int | None, _cores: int) -> BaseChecker:
    if identity:  # A function's fingerprint does not survive the journey that its code has made.
        return FunctionChecker(thing, identity["name"], identity["version"], concurrency)
    return adopt(thing, concurrency=concurrency)
