"""Reading manifests and exports as a stream of rows, reporting the bad ones and passing on the rest."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.ids import IdRegistry
from vcheck.manifests.rows import BadRow, ImportedScore, Row, build_row
from vcheck.manifests.shapes.candidates import advice
from vcheck.manifests.shapes.envelopes import rows_inside
from vcheck.manifests.shapes.fields import Choices, Reading
from vcheck.manifests.shapes.imported import PREFIX, ImportedChecker
from vcheck.manifests.shapes.known import recognise
from vcheck.manifests.shapes.texts import Unplaced
from vcheck.manifests.shapes.traces import Traces
from vcheck.manifests.sources import Source

log = logging.getLogger("vcheck")

MAX_REPORTED_ROWS = 100


class Progress:
    """What has come of one source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.reading: Reading | None = None
        self.good = self.spans = 0
        self.has_contexts = False
        self.scores: dict[str, ImportedScore] = {}
        """A sample of each importable score."""
        self.first_problem = ""
        self.refusal = ""
        """What to say should no row turn out to have the fields."""
        self.held: list[str] = []


class ManifestReader:
    """Yields each good row with the position of its source. `limit` counts per source.

    Other tools' scores are read if `imports` is given, even empty. Rows that are not `wanted` are read,
    named and counted towards `limit` like the others, and then left out.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        *,
        keep: Sequence[str] = (),
        limit: int | None = None,
        map: Mapping[str, str] | None = None,
        label_means: str | None = None,
        imports: Sequence[ImportedChecker] | None = None,
        wanted: Callable[[Row], bool] = lambda _: True,
    ):
        self.sources = sources
        self.progress = [Progress(source) for source in sources]
        self.rows = 0
        self.bad_rows = 0
        metrics = None if imports is None else [checker.metric for checker in imports]
        self._choices = Choices(map or {}, label_means, keep, metrics)
        self._imports = imports or ()
        self._limit = limit
        self._wanted = wanted
        self._ids = IdRegistry()
        self._traces: dict[str, Traces] = {}
        self._warned_of_shared_id = False
        self._finished = False

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        unseen = set(self._choices.keep)
        for position, row in self._all_rows():
            if unseen and row.meta:
                unseen.difference_update(row.meta)
            if self._wanted(row):
                self.rows += 1
                yield position, row
        self._require_imports()
        self._finished = True
        for field in sorted(unseen):
            log.warning("--keep %s: no row has that field.", field)

    def expected_rows(self) -> int | None:
        """The number of rows in all: exact at the end, judged by bytes before it, unknown for a pipe."""
        if self._finished:
            return self.rows
        if self._limit:
            read = sum(progress.good for progress in self.progress)
            return round(self._limit * len(self.sources) * (self.rows / read if read else 1))
        bytes_read = sum(source.bytes_read for source in self.sources)
        if not bytes_read or any(source.size is None for source in self.sources):
            return None
        return round(self.rows * sum(source.size or 0 for source in self.sources) / bytes_read)

    def _all_rows(self) -> Iterator[tuple[int, Row]]:
        with ExitStack() as self._cleanup:
            for position, progress in enumerate(self.progress):
                for line, record in _records(progress):
                    if row := self._take(position, line, record):
                        yield position, row
                        if progress.good == self._limit:
                            break
                if not progress.spans:
                    self._finish(progress)
            # Last, since a trace's spans and scores may lie in several files.
            for traces in self._traces.values():
                yield from self._trace_rows(traces)

    def _take(self, position: int, line: int, record: Any) -> Row | None:
        progress = self.progress[position]
        try:
            if isinstance(record, BadRow):
                raise record
            if not isinstance(record, dict):
                return build_row(record, dataset="")
            if not progress.reading or not (progress.good or progress.spans):
                shape = recognise(record, tabular=progress.source.tabular)
                progress.reading = Reading(progress.source, shape, self._choices)
            shape = progress.reading.shape
            if not shape.trace:
                return self._row(progress, progress.reading, line, record)
            if shape.name not in self._traces:
                self._traces[shape.name] = self._cleanup.enter_context(closing(Traces(shape.trace)))
            self._traces[shape.name].add(position, line, record)
            progress.spans += 1
        except Unplaced as problem:
            self._misplaced(progress, line, record, problem)
        except BadRow as problem:
            self._bad(progress, line, str(problem))
        except RecursionError:
            self._bad(progress, line, "it is nested too deeply. Flatten it.")
        return None

    def _row(self, progress: Progress, reading: Reading, line: int, record: dict[str, Any]) -> Row:
        row = reading.row(record, line)
        if row.imported:
            for checker in self._imports:
                if score := row.imported.get(checker.metric):
                    checker.vet(score, progress.source.name)
            for name, score in row.imported.items():
                if name not in progress.scores or score.value is not None:
                    progress.scores[name] = score
        if not progress.good:
            self._begin(progress, reading)
        progress.good += 1
        progress.has_contexts |= bool(row.text.contexts)
        self._tell_apart(row, progress.source, line)
        return row

    def _begin(self, progress: Progress, reading: Reading) -> None:
        source, shape = progress.source, reading.shape
        if source.tabular and len(self.sources) == 1 and not any(rule.each for rule in shape.scores):
            self._require_imports()  # a table's first row has all its columns
        lack = "" if shape.native or "question" in reading.places else ", with no question"
        log.info("Reading %s as %s (%s)%s.", source.name, shape.name, source.format, lack)
        if shape.caution and "contexts" not in self._choices.map:
            log.warning("%s: %s", source.name, shape.caution)
        for message in progress.held:
            self._report(message)

    def _trace_rows(self, traces: Traces) -> Iterator[tuple[int, Row]]:
        rooted: dict[int, Progress] = {}
        for position, line, record in traces.joined():
            progress = rooted[position] = self.progress[position]
            if progress.good == self._limit or not (reading := progress.reading):
                continue
            try:
                yield position, self._row(progress, reading, line, record)
            except Unplaced as problem:
                traces.dropped[f"no clear {problem.field}"] += 1
                progress.refusal = progress.refusal or _refusal(reading, line, record, problem)
            except (BadRow, RecursionError) as problem:
                self._bad(progress, line, str(problem))
        causes = ", ".join(f"{count:,} with {cause}" for cause, count in traces.dropped.most_common())
        if not rooted:
            raise InputError(f"no trace is whole ({causes}). Name the files with their root spans too.")
        for progress in rooted.values():
            self._finish(progress)
        if causes:
            log.warning("Traces dropped: %s (%s).", f"{traces.dropped.total():,}", causes)

    def _misplaced(self, progress: Progress, line: int, record: dict[str, Any], problem: Unplaced) -> None:
        """Until a row has been read, the fault is more likely the layout's than this row's."""
        message = f"{problem} Add it, or say where it is with --map {problem.field}=PATH."
        if progress.good or not progress.reading:
            self._bad(progress, line, message)
            return
        progress.refusal = progress.refusal or _refusal(progress.reading, line, record, problem)
        progress.held.append(f"{progress.source.name}, line {line}: {message}")
        if len(progress.held) > 10 * MAX_REPORTED_ROWS:
            raise InputError(progress.refusal)

    def _finish(self, progress: Progress) -> None:
        name, reading = progress.source.name, progress.reading
        if not progress.good or not reading:
            line = 'Each line should be like {"contexts": ["..."], "answer": "..."}.'
            table = "Put a row per answer under a header that names contexts and answer."
            hint = progress.first_problem or (table if progress.source.tabular else line)
            raise InputError(progress.refusal or f"{name} holds no readable row. {hint}")
        reading.labelling.finish()
        for field, path in self._choices.map.items():
            if path and field != "label" and field not in reading.places:
                raise InputError(f"--map {field}={path}: no row of {name} has that field.")
        if not progress.has_contexts and not reading.shape.native:
            log.warning("%s: no row has a context. If they are elsewhere, add --map contexts=PATH.", name)

    def _require_imports(self) -> None:
        found = sorted({name for progress in self.progress for name in progress.scores})
        for checker in self._imports:
            if checker.metric not in found:
                offer = ", ".join(PREFIX + name for name in found) or "import:COLUMN:high=faithful"
                raise ConfigError(f"no row has a score '{checker.metric}' to import. Try: {offer}")

    def _bad(self, progress: Progress, line: int, problem: str) -> None:
        progress.first_problem = progress.first_problem or f"Line {line}: {problem}"
        self._report(f"{progress.source.name}, line {line}: {problem}")

    def _report(self, message: str) -> None:
        self.bad_rows += 1
        if self.bad_rows <= MAX_REPORTED_ROWS:
            log.warning("%s", message)
        elif self.bad_rows == MAX_REPORTED_ROWS + 1:
            log.warning("More rows are bad; from here on they are only counted.")

    def _tell_apart(self, row: Row, source: Source, line: int) -> None:
        unique = self._ids.claim(row.dataset, row.id)
        if unique != row.id and not self._warned_of_shared_id:
            self._warned_of_shared_id = True
            log.warning(
                "%s, line %d: the id %r is taken, so this row becomes %r. Every such row is kept.",
                *(source.name, line, row.id, unique),
            )
        row.id = unique


def _records(progress: Progress) -> Iterator[tuple[int, Any]]:
    """The source's entries, with the rows of a document in its place."""
    enveloped = False
    for line, entry in progress.source.entries():
        rows = None
        if (enveloped or not (progress.good or progress.spans)) and isinstance(entry, dict):
            try:
                rows = rows_inside(entry)
            except BadRow as problem:
                entry = problem
        if rows is None:
            yield line, entry
        else:
            enveloped = True
            yield from ((line, row) for row in rows)


def _refusal(reading: Reading, line: int, record: dict[str, Any], problem: Unplaced) -> str:
    return (
        f"{reading.source.name} holds no readable row as {reading.shape.name}. Line {line}: {problem} "
        + advice(problem.field, record, reading.shape)
    )
