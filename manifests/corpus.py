"""Many documents at once: from files, folders, rows of documents, a manifest's contexts or a pipe."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vcheck.manifests.documents import document_text
from vcheck.manifests.errors import InputError
from vcheck.manifests.reader import MAX_REPORTED_ROWS, ManifestReader
from vcheck.manifests.rows import BadRow
from vcheck.manifests.sources import Source, open_sources

log = logging.getLogger("vcheck")

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".pdf")
TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".gz")
TEXT_FIELDS = ("text", "page_content", "content", "document", "body", "abstract")

_LIKE_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')


class Document(NamedTuple):
    name: str
    text: str


class _Held(Source):
    """In memory, so that even a pipe's first row can be looked at before it is read."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.name, source.stem, source.path)
        try:
            self.data = source.path.read_bytes() if source.path else sys.stdin.buffer.read()
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}.") from None

    def entries(self) -> Iterator[tuple[int, Any]]:
        return self.read(iter([self.data]))

    @property
    def holds_rows(self) -> bool:
        suffix = self.path.suffix.lower() if self.path else ""
        return suffix in TABLE_SUFFIXES or bool(_LIKE_JSON.match(self.data))


class CorpusReader:
    """Yields documents. A bad row, or a bad file within a folder, is reported and counted in `skipped`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self.skipped = 0

    def __iter__(self) -> Iterator[Document]:
        for name in self._names:
            yield from self._folder(Path(name)) if os.path.isdir(name) else self._file(name)

    def _folder(self, folder: Path) -> Iterator[Document]:
        # Tables are left out, or a run would read the manifest that the last one wrote there.
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in DOCUMENT_SUFFIXES
            and path.is_file()
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        ]
        if not paths:
            raise InputError(
                f"{folder} holds no {', '.join(DOCUMENT_SUFFIXES)} file. Name other files singly."
            )
        for path in paths:
            try:
                yield from self._file(str(path))
            except InputError as error:
                self._skip(str(error))

    def _file(self, name: str) -> Iterator[Document]:
        source = _Held(open_sources(name)[0])
        if not source.holds_rows:
            yield Document(source.name, document_text(source.data, source.name))
            return
        first = next((row for _, row in source.entries() if isinstance(row, dict)), {})
        field = next((field for field in TEXT_FIELDS if field in first), None)
        yield from self._rows(source, field) if field and "contexts" not in first else self._contexts(source)

    def _rows(self, source: Source, field: str) -> Iterator[Document]:
        for line, row in source.entries():
            if text := _text_in(row, field):
                yield Document(f"{source.name}:{row.get('id') or line}", text)
            else:
                problem = row if isinstance(row, BadRow) else f'there is no text in "{field}". Add it.'
                self._skip(f"{source.name}, line {line}: {problem}")

    def _contexts(self, source: Source) -> Iterator[Document]:
        reader = ManifestReader([source], map={"label": "", "split": ""})
        try:
            for _, row in reader:
                yield from (Document(f"{source.name}:{row.id}", text) for text in row.text.contexts)
        except InputError:
            if reader.rows:
                raise
            raise InputError(
                f'{source.name} holds neither documents nor a manifest. Write rows like {{"text": "..."}}, '
                "or make a manifest of it with `vcheck convert`."
            ) from None
        self.skipped += reader.bad_rows

    def _skip(self, problem: str) -> None:
        self.skipped += 1
        if self.skipped <= MAX_REPORTED_ROWS:
            log.warning("%s", problem)


def _text_in(row: Any, field: str) -> str:
    value = row.get(field) if isinstance(row, dict) else None
    parts: list[Any] = value if isinstance(value, list) else [value]
    return " ".join(parts).strip() if all(isinstance(part, str) for part in parts) else ""
