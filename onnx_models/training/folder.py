"""The folder that a training run owns: first its checkpoint, in the end its model and report."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from vcheck.manifests.errors import ConfigError, StoreError

FORMAT = 1
RECORD = "vcheck-training.json"


class Folder:
    def __init__(self, path: Path, plan: dict[str, Any]) -> None:
        """`plan` is everything that decides the result, as JSON values."""
        self.path, self.work = path, path / "vcheck-checkpoint"
        self.checkpoint = self.work / "state.pt"
        self.record: dict[str, Any] = {"v": FORMAT, "finished": False, "plan": plan}

    @contextmanager
    def claimed(self) -> Iterator["Folder"]:
        try:
            self._own_record()  # before a lock is put in a folder that may be another's
            self.work.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.work / "lock", blocking=False):
                self.record = self._own_record() or self.record
                self.note()
                yield self
            if self.record["finished"]:
                shutil.rmtree(self.work)
        except Timeout:
            raise ConfigError(f"Another run is training in {self.path}. Wait, or change --out.") from None
        except OSError as error:
            raise StoreError(
                f"Cannot write in {self.path}: {error.strerror or error}. Make room, or change --out."
            ) from error

    @contextmanager
    def replacing(self, target: Path) -> Iterator[IO[bytes]]:
        """A kill leaves the old file or the new one."""
        partial = self.work / "partial"
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """A place to write the model. Its config moves in last, so half a model is none."""
        staging = self.work / "model"
        shutil.rmtree(staging, ignore_errors=True)
        yield staging
        for path in sorted(staging.iterdir(), key=lambda path: path.name == "config.json"):
            path.replace(self.path / path.name)

    def note(self, **fields: Any) -> None:
        self.record |= fields
        with self.replacing(self.path / RECORD) as file:
            file.write(json.dumps(self.record, indent=2, allow_nan=False).encode() + b"\n")

    def _own_record(self) -> dict[str, Any] | None:
        """That of an earlier run of this plan. None if the folder holds nothing that could be lost."""
        if not self.path.exists() or set(self.path.iterdir()) <= {self.work}:
            return None
        try:
            found: dict[str, Any] = json.loads((self.path / RECORD).read_bytes())
            version = found["v"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise ConfigError(
                f"{self.path} holds files that are no training run's. Give --out a new or empty folder."
            ) from None
        if version != FORMAT:
            raise ConfigError(f"{self.path} is from another version of vcheck. Give --out a new folder.")
        plan = self.record["plan"]
        if found["plan"] == plan:
            return found
        if found["finished"] or self.checkpoint.exists():
            changed = [key.replace("_", " ") for key in plan if plan[key] != found["plan"].get(key)]
            raise ConfigError(
                f"{self.path} holds a {'model' if found['finished'] else 'checkpoint'} of a run that differs "
                f"in: {', '.join(changed)}. Repeat that run's command, change --out, or delete the folder."
            )
        return None
