"""Joining the stores of shards into the one that a whole run would have left."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from vcheck.engine.shards import Shard
from vcheck.engine.store import CACHE_FILE, Store, read_run
from vcheck.manifests.checker import Status
from vcheck.manifests.drafts import Draft
from vcheck.manifests.errors import ConfigError, InputError

log = logging.getLogger("vcheck")

BLOCK_BYTES = 1 << 20
MAX_NAMED = 20

Entry = dict[str, Any]
"""What `run.json` says of one checker."""

MUST_AGREE: dict[str, Callable[[Entry], Any]] = {
    "manifest": lambda entry: entry["manifest_sha256"],
    "identity (model, wording, address or precision)": lambda entry: entry["checker_hash"],
    "list of `datasets`": lambda entry: entry["configuration"].get("datasets"),
    "--repeat": lambda entry: entry["options"]["repeat"],
    "--map": lambda entry: entry["options"]["map"] or {},
    "--label-means": lambda entry: entry["options"]["label_means"],
    "--keep": lambda entry: set(entry["options"]["keep"]),
}


@dataclass(frozen=True)
class Merged:
    shards: dict[Path, int]
    """How many went into each folder."""
    statuses: Counter[str]
    spent_usd: float
    """In the merged store."""


@dataclass(frozen=True)
class _Part:
    shard: Shard
    folder: Path
    run: dict[str, Any]


class _Record(msgspec.Struct, gc=False):
    status: Status


def merge_stores(sources: Sequence[Path], target: Path) -> Merged:
    """Nothing is written unless the shards fit together. `target` may be one of the `sources`."""
    sources = list({source.resolve(): source for source in sources}.values())
    wholes = _parts_by_whole(sources)
    for name, parts in wholes.items():
        _require_all(name, parts)
        _require_alike(parts)
        _require_room(target / name, parts[0])
    others = [source for source in sources if source.resolve() != target.resolve()]
    if not wholes and not others:
        raise InputError(f"{target} holds no shards. Name the stores to merge.")

    statuses: Counter[str] = Counter()
    with ExitStack() as cleanup:
        store = Store(target, cleanup)
        with store.guard():
            files = []
            for name, parts in wholes.items():
                (target / name).mkdir(exist_ok=True)
                for checker in parts[0].run["checkers"]:
                    files.append(store.scores_file(target / name, checker))
                    for part in parts:
                        statuses += _copy(part.folder, part.run["checkers"][checker], files[-1])
            for source in others:
                store.cache.absorb(source / CACHE_FILE)
            if files:
                store.publish(files, {target / name: _whole_run(parts) for name, parts in wholes.items()})
        shards = {target / name: len(parts) for name, parts in wholes.items()}
        return Merged(shards, statuses, store.cache.total_spend())


def _parts_by_whole(sources: Sequence[Path]) -> dict[str, list[_Part]]:
    """The finished shards, under the name of the folder that a whole run would have had."""
    wholes: dict[str, list[_Part]] = defaultdict(list)
    for source in sources:
        if not (source / CACHE_FILE).is_file():
            raise InputError(f"{source} is no store: it has no {CACHE_FILE}. Name what --store named.")
        for folder in sorted(path.parent for path in source.glob("*/run.json")):
            run = read_run(folder)
            if "shard" in run:
                shard = Shard.parse(run["shard"])
                parts = wholes[folder.name.removesuffix(shard.suffix)]
                if run["checkers"]:
                    parts.append(_Part(shard, folder, run))
    return {name: sorted(parts, key=lambda part: part.shard) for name, parts in wholes.items()}


def _require_all(name: str, parts: Sequence[_Part]) -> None:
    if not parts:
        raise InputError(f"no shard of {name} has finished. Run them to their end.")
    found: dict[int, _Part] = {}
    for part in parts:
        if part.shard.of != parts[0].shard.of:
            raise InputError(
                f"{parts[0].folder} is one of {parts[0].shard.of} shards, but {part.folder} is one of "
                f"{part.shard.of}. Move away the folders of the split that you do not want."
            )
        if (twin := found.setdefault(part.shard.number, part)) is not part:
            raise InputError(f"{twin.folder} and {part.folder} are both shard {part.shard}. Leave one out.")
    count = parts[0].shard.of
    if lacking := count - len(found):
        missing = islice((f"{number}/{count}" for number in range(count) if number not in found), MAX_NAMED)
        more = f" and {lacking - MAX_NAMED:,} more" if lacking > MAX_NAMED else ""
        raise InputError(
            f"{name} lacks shard {', '.join(missing)}{more} (they count from 0). "
            "Run each to its end, and name its store too."
        )


def _require_alike(parts: Sequence[_Part]) -> None:
    for checker in dict.fromkeys(name for part in parts for name in part.run["checkers"]):
        for part in parts:
            if checker not in part.run["checkers"]:
                raise InputError(f"{part.folder} has no scores by {checker}. Run that shard with it too.")
            for what, value in MUST_AGREE.items():
                if value(part.run["checkers"][checker]) != value(parts[0].run["checkers"][checker]):
                    raise InputError(
                        f"{checker} ran with another {what} in {part.folder} than in {parts[0].folder}. "
                        "Run one of them again, like the other."
                    )


def _require_room(folder: Path, part: _Part) -> None:
    there = read_run(folder)
    if there.get("checkers") and not any(there[key] == part.run[key] for key in ("origin", "manifest")):
        raise ConfigError(f"{folder} holds the scores of another manifest. Merge into another --store.")


def _copy(folder: Path, entry: Entry, draft: Draft) -> Counter[str]:
    path, decoder = folder / Path(entry["file"]).name, msgspec.json.Decoder(_Record)
    fix = "Copy it again, or run that shard again."
    statuses: Counter[str] = Counter()
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. {fix}") from None
    with file:
        while block := file.read(BLOCK_BYTES) + file.readline():
            try:
                statuses.update(record.status for record in decoder.decode_lines(block))
            except msgspec.DecodeError:
                raise InputError(f"{path} is damaged. {fix}") from None
            draft.write(block if block.endswith(b"\n") else block + b"\n")
    if statuses.total() != entry["records"]:
        raise InputError(f"{path} has {statuses.total():,} of its {entry['records']:,} records. {fix}")
    return statuses


def _whole_run(parts: Sequence[_Part]) -> dict[str, Any]:
    run = {key: value for key, value in parts[0].run.items() if key != "shard"}
    run["checkers"] = {}
    for name in parts[0].run["checkers"]:
        entries = [part.run["checkers"][name] for part in parts]
        if any(entry["versions"] != entries[0]["versions"] for entry in entries):
            log.warning("The shards ran %s on different versions. run.json gives those of the first.", name)
        run["checkers"][name] = entries[0] | {
            "records": sum(entry["records"] for entry in entries),
            "started": min(entry["started"] for entry in entries),
            "finished": max(entry["finished"] for entry in entries),
        }
    return run
