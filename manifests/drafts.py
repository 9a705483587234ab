"""Replacing a file whole, so that neither a reader nor a crash ever leaves half of it."""

import os
from contextlib import closing, suppress
from pathlib import Path

from vcheck.manifests.errors import StoreError


class Draft:
    """A file in the making. The old one stays in place until `publish`; `close` discards what is left."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._draft = path.with_name(f".{path.name}.draft")
        self._file = self._draft.open("wb", 1 << 16)
        self.write = self._file.write

    def finish(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def publish(self) -> None:
        self._draft.replace(self.path)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        self._draft.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    with closing(Draft(path)) as draft:
        draft.write(content)
        draft.finish()
        draft.publish()


def save(name: str | os.PathLike[str], content: bytes) -> None:
    """Write where the user said: a file, in a folder that may be new, or a pipe such as /dev/stdout."""
    path = Path(name)
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(content)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, content)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}. Name another place.") from None
