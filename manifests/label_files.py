"""The labels file: labels that came after the scores."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from vcheck.manifests.cells import column_key
from vcheck.manifests.containers.container import Container
from vcheck.manifests.containers.streams import chunks_of
from vcheck.manifests.drafts import replace_file
from vcheck.manifests.errors import InputError
from vcheck.manifests.labels import parse_label
from vcheck.manifests.rows import BadRow
from vcheck.manifests.score_cells import read_field

LABELS_VERSION = 1
_EXAMPLE = 'A line looks like {"dataset": "answers", "id": "q17", "label": 1, "drawn": "random"}.'


class Label(msgspec.Struct, kw_only=True, frozen=True):
    v: int = LABELS_VERSION
    dataset: str | None = None
    id: str
    text_hash: str | None = None
    label: int | None
    """None where someone looked and could not tell."""
    drawn: Literal["random", "picked"] | None = None
    """How the answer came to be labelled, if that is known."""


def read_labels(path: str | os.PathLike[str]) -> list[Label]:
    """JSONL or a spreadsheet. Raises `InputError`, naming the line, at the first that cannot be read."""
    name = os.fspath(path)
    container = Container(name)
    try:
        with Path(path).expanduser().open("rb") as file:
            entries = container.read(chunks_of(file))
            return [_label(entry, container, f"{name}, line {line}") for line, entry in entries]
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}. Check the path.") from None


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    replace_file(path, b"".join(msgspec.json.encode(label) + b"\n" for label in labels))


def _label(entry: Any, container: Container, where: str) -> Label:
    if isinstance(entry, BadRow):
        raise InputError(f"{where}: {entry}")
    if not isinstance(entry, dict):
        raise InputError(f"{where}: this is not an object. {_EXAMPLE}")
    given = {column_key(key): value for key, value in entry.items()}
    if "label" not in given:
        raise InputError(f"{where}: there is no `label`. {_EXAMPLE}")
    try:
        fields = {
            name: read_field(name, given.get(name), container) for name in ("v", "dataset", "id", "text_hash")
        }
        if isinstance(fields["v"], int) and fields["v"] > LABELS_VERSION:
            raise InputError(f"{where}: this was written by a newer vcheck. Upgrade.")
        fields["drawn"] = column_key(str(given.get("drawn") or "")) or None
        if fields["drawn"] not in (None, "random", "picked"):
            raise BadRow('`drawn` must be "random" or "picked", or empty if you do not know.')
        present = {name: value for name, value in fields.items() if value not in (None, "")}
        return msgspec.convert(present | {"label": parse_label(given["label"])}, Label)
    except BadRow as problem:
        raise InputError(f"{where}: {problem}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}. {_EXAMPLE}") from None
