"""Where one run's records go, and the description of the run that goes with them."""

import hashlib
import platform
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import Any

from vcheck import __version__
from vcheck.engine.keys import identity_hash
from vcheck.engine.lane import Emit, Item
from vcheck.engine.outlet import Outlet
from vcheck.engine.records import encode_record
from vcheck.engine.shards import Shard
from vcheck.engine.store import Store
from vcheck.manifests.checker import BaseChecker, Verdict
from vcheck.manifests.drafts import Draft
from vcheck.manifests.sources import Source

LIBRARIES_THAT_MOVE_SCORES = ("numpy", "onnxruntime", "tokenizers")


class RunOutput:
    def __init__(
        self,
        store: Store,
        sources: Sequence[Source],
        name: str | None,
        suffix: str,
        stream_to: int | None,
        shard: Shard | None = None,
    ) -> None:
        self.outlet = None if stream_to is None else Outlet(stream_to)
        self._store = store
        self._sources = sources
        self._folders = [store.folder(source, name, suffix, shard) for source in sources]
        self._checkers: list[tuple[BaseChecker, dict[Path, Draft]]] = []
        self._records: Counter[Draft] = Counter()
        self._started = _now()

    def writer(self, checker: BaseChecker) -> Emit:
        """Open the checker's scores files."""
        by_folder = {
            folder: self._store.scores_file(folder, checker.name) for folder in dict.fromkeys(self._folders)
        }
        self._checkers.append((checker, by_folder))
        by_source = [by_folder[folder] for folder in self._folders]
        checker_hash = identity_hash(checker)

        def write(item: Item, repeat: int, verdict: Verdict, cached: bool) -> None:
            source, row = item
            record = encode_record(row, verdict, checker, checker_hash, repeat, cached=cached)
            by_source[source].write(record)
            self._records[by_source[source]] += 1
            if self.outlet:
                self.outlet.write(record)

        return write

    def publish(
        self, table_of: Callable[[str], Mapping[str, Any]], options: Mapping[str, Any], used: Sequence[bool]
    ) -> tuple[Path, ...]:
        """Replace the scores files, once all is read. A source not `used` only fed another's rows."""
        runs = {}
        for folder in dict.fromkeys(compress(self._folders, used)):
            manifest = self._manifest_in(folder)
            shared = {
                "manifest_sha256": manifest["sha256"],
                "options": options,
                "started": self._started,
                "finished": _now(),
                "versions": _versions(),
            }
            checkers = {
                checker.name: {
                    "file": by_folder[folder].path.name,
                    "records": self._records[by_folder[folder]],
                    "checker_hash": identity_hash(checker),
                    "identity": checker.identity,
                    "configuration": table_of(checker.name),
                    **shared,
                }
                for checker, by_folder in self._checkers
            }
            runs[folder] = {"manifest": manifest, "checkers": checkers}
        files = [by_folder[folder] for _, by_folder in self._checkers for folder in runs]
        self._store.publish(files, runs)
        return tuple(file.path for file in files)

    def _manifest_in(self, folder: Path) -> dict[str, Any]:
        sources = [source for source, own in zip(self._sources, self._folders, strict=True) if own == folder]
        hashes = [source.digest.hexdigest() for source in sources]
        return {
            "files": [Path(source.name).name for source in sources],
            "sha256": hashes[0]
            if len(hashes) == 1
            else hashlib.sha256(" ".join(hashes).encode()).hexdigest(),
        }


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _versions() -> dict[str, str]:
    loaded = {
        name: sys.modules[name].__version__ for name in LIBRARIES_THAT_MOVE_SCORES if name in sys.modules
    }
    return {"vcheck": __version__, "python": platform.python_version(), **loaded}
