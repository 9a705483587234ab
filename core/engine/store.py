"""The store: a folder of scores files per manifest, beside the cache."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vcheck.engine.cache import Cache
from vcheck.engine.shards import Shard
from vcheck.manifests.drafts import Draft, replace_file
from vcheck.manifests.errors import StoreError
from vcheck.manifests.rows import short_hash
from vcheck.manifests.sources import Source

log = logging.getLogger("vcheck")

STORE_VERSION = 1
CACHE_FILE = "cache.sqlite"
MAX_NAME_BYTES = 120

_RESERVED = r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)|cache\.sqlite|latest\.json|\."
_UNSAFE = re.compile(rf"^(?={_RESERVED}).|[^\w.+@=-]|\.$", re.IGNORECASE)


def file_name(name: str) -> str:
    """`name`, percent-escaped so that it suits every system and shadows nothing in the store."""
    safe = _UNSAFE.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)
    if len(safe.encode()) <= MAX_NAME_BYTES:
        return safe
    return f"{safe.encode()[: MAX_NAME_BYTES - 17].decode(errors='ignore')}-{short_hash(name.encode())}"


class Store:
    """Several runs may share one store, so long as no two write the same scores file."""

    def __init__(self, root: Path, cleanup: ExitStack) -> None:
        self.root = root
        self._cleanup = cleanup
        with self.guard():
            (root / ".locks").mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(root / ".locks" / "store")
            with self._lock:
                self.cache = Cache(root / CACHE_FILE)
        cleanup.callback(self.cache.close)

    def folder(self, source: Source, name: str | None, suffix: str, shard: Shard | None) -> Path:
        """The manifest's folder: `name`, else its stem, told apart from another path's by a hash."""
        origin = origin_of(source, self.root)
        part = shard.suffix if shard else ""
        with self.guard(), self._lock:
            folder = self.root / (file_name((name or source.stem) + suffix) + part)
            if not name and read_run(folder).get("origin", origin) != origin:
                folder = self.root / (file_name(f"{source.stem}-{origin[:8]}{suffix}") + part)
            folder.mkdir(exist_ok=True)
            if not read_run(folder):
                run = {"v": STORE_VERSION, "origin": origin, **({"shard": str(shard)} if shard else {})}
                _write_json(folder / "run.json", {**run, "checkers": {}})
        return folder

    def scores_file(self, folder: Path, checker: str) -> Draft:
        path = folder / f"{file_name(checker)}.jsonl"
        with self.guard():
            lock = FileLock(self.root / ".locks" / short_hash(f"{folder.name}/{path.name}".lower().encode()))
            try:
                self._cleanup.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise StoreError(
                    f"another run is writing {path}. Wait for it to end, or give this one its own --name."
                ) from None
            file = Draft(path)
        self._cleanup.callback(file.close)
        return file

    def publish(self, files: Sequence[Draft], runs: Mapping[Path, dict[str, Any]]) -> None:
        """Put the new scores files in place and describe them, by folder, in `run.json`."""
        for file in files:
            file.finish()
        with self._lock:
            for file in files:
                file.publish()
            for folder, run in runs.items():
                earlier = read_run(folder)
                kept = {
                    name: entry
                    for name, entry in earlier.get("checkers", {}).items()
                    if name not in run["checkers"] and (folder / entry["file"]).exists()
                }
                stale = [name for name in kept if kept[name]["manifest_sha256"] != run["manifest"]["sha256"]]
                if stale:
                    log.warning(
                        "%s also holds scores of an earlier manifest, by %s.", folder, ", ".join(stale)
                    )
                _write_json(folder / "run.json", {**earlier, **run, "checkers": kept | run["checkers"]})
            latest = [file.path.relative_to(self.root).as_posix() for file in files]
            _write_json(self.root / "latest.json", {"v": STORE_VERSION, "files": latest})

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write to the store {self.root}: {error.strerror or error}. "
                "Check the disk's free space and the permissions, or use another --store."
            ) from None


def origin_of(source: Source, root: Path) -> str:
    """A hash, as run.json is shared, of the manifest's path: relative, so that a project may move."""
    place = source.stem
    if source.path and source.size is not None:
        try:
            place = os.path.relpath(source.path.resolve(), root.resolve())
        except ValueError:  # another Windows drive
            place = str(source.path.resolve())
    return short_hash(os.fsencode(place))


def read_run(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        run: dict[str, Any] = json.loads(path.read_bytes())
        newer = run["v"] > STORE_VERSION
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{path} is not a vcheck run description. Remove it, or use another --name."
        ) from None
    if newer:
        raise StoreError(f"{path} was written by a newer vcheck. Upgrade, or use another --store.")
    return run


def _write_json(path: Path, value: Any) -> None:
    replace_file(path, json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n")
