"""One reviewer's work as a spreadsheet, and back."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from vcheck.manifests.cells import column_key
from vcheck.manifests.checker import joined
from vcheck.manifests.errors import ConfigError, InputError, StoreError, VcheckError
from vcheck.manifests.labels import yes_or_no
from vcheck.manifests.rows import BadRow, short_hash
from vcheck.manifests.sources import open_sources
from vcheck.studies.review import words
from vcheck.studies.review.items import Item
from vcheck.studies.review.log import Decision, Review, Round, private
from vcheck.studies.review.queue import Queue, answers_of
from vcheck.studies.review.workbook import workbook_bytes

CORRECT = "Is the check right? (yes or no)"
DEBATABLE = "Is it debatable? (yes or no)"
CAUSE = "If debatable: why?"
LABEL = "Is all of the answer supported? (yes or no or cannot tell)"
NOTE = "Note"
_LABELS = {0: "yes", 1: "no", None: "cannot tell"}
_OPTIONS = {
    CORRECT: ["yes", "no"],
    DEBATABLE: ["yes", "no"],
    CAUSE: list(words.REASONS.values()),
    LABEL: list(_LABELS.values()),
    NOTE: [],
}
_CAUSES = {column_key(name): cause for cause, reason in words.REASONS.items() for name in (cause, reason)}
# Excel cuts a cell off at 32,767 characters, and counts an emoji as two.
_CELL = 16_000
_MAX_PROBLEMS = 20
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_ID = re.compile(r"(r[0-9a-f]{16})-([12])-([0-9a-f]{6})")


class Imported(NamedTuple):
    new: int
    changed: int
    unchanged: int
    blank: int


def export_sheet(queue: Queue, reviewer: str, round: Round, path: Path) -> int:
    """Write the reviewer's rows, with their own decisions and no other's. Gives the number of rows."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise ConfigError(f"{path} must end in .xlsx or .csv.")
    if path.exists():
        raise ConfigError(f"{path} exists, and may hold answers. Import and remove it, or name another file.")
    if round == 2:
        queue.begin_second_round(reviewer)
    if not (items := queue.assigned(reviewer, round)):
        return 0
    texts = [_texts(item) for item in items]
    longest = {name: max(len(text[name]) for text in texts) for name in texts[0]}
    parts = [(name, start) for name, size in longest.items() for start in range(0, size or 1, _CELL)]
    asked = _questions(queue)
    table: list[list[Any]] = [["No.", *(_heading(*part) for part in parts), *asked, "Reviewer", "id"]]
    for number, (item, text) in enumerate(zip(items, texts, strict=True), 1):
        decision = queue.decision(reviewer, item, round)
        filled = _cells(decision) if decision else [""] * len(asked)
        shown = [text[name][start : start + _CELL] for name, start in parts]
        table.append([number, *shown, *filled, reviewer, f"{item.handle}-{round}-{_mark(decision)}"])
    if path.suffix.lower() == ".csv":
        content = _csv_bytes(table)
    else:
        again = "Another reviewer saw these differently: please look again. " * (round == 2)
        advice = f"{again}Fill in the yellow cells, from the top and leaving no gaps. {words.RULE}"
        content = workbook_bytes(advice, _guarded(table, r"\s*[-=+@#']"), _OPTIONS)
    try:
        with open(path, "xb", opener=private) as file:
            file.write(content)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}.") from None
    return len(items)


def import_sheet(queue: Queue, name: str, reviewer: str | None = None) -> Imported:
    """Save all the sheet's decisions, or none if a row is at fault. `reviewer` overrides the sheet's."""
    found: dict[tuple[str, str, Round], Decision] = {}
    fresh: list[Decision] = []
    problems, changed, blank = [], 0, 0
    names: dict[str, str] = {}

    def name_in(cells: dict[str, str]) -> str:
        if not (who := reviewer or cells.get("reviewer", "").removeprefix("'")):
            raise BadRow("it names no reviewer. Fill in that column, or add --reviewer NAME.")
        if (key := _essence(who)) not in names:
            names[key] = queue.known_as(who)
        return names[key]

    with queue.log.locked():
        for where, cells in _rows(queue, name):
            try:
                if isinstance(cells, BadRow):
                    raise cells
                if not any(cells.get(column_key(question)) for question in _questions(queue)):
                    blank += 1
                    continue
                item, decision, mark = _read_row(queue, cells, name_in(cells))
                twin = found.setdefault((decision.reviewer, item.handle, decision.round), decision)
                if _mark(twin) != _mark(decision):
                    raise BadRow("an earlier row has this id, with other answers. Delete one of the two.")
                standing = queue.decision(decision.reviewer, item, decision.round)
                # A row left as it was exported must not revert what was decided on the page since.
                untouched = _mark(decision) == mark and item.key in queue.log.mentioned
                if twin is decision and _mark(decision) != _mark(standing) and not untouched:
                    queue.check_open(decision.reviewer, item, decision.round)
                    fresh.append(decision)
                    changed += standing is not None
            except (BadRow, VcheckError) as problem:
                problems.append(f"{where}: {problem}")
        if problems:
            more = len(problems) - _MAX_PROBLEMS
            listed = [*problems[:_MAX_PROBLEMS], *[f"And {more:,} more."] * (more > 0)]
            raise InputError("\n  ".join(["nothing was imported. Mend these and import again:", *listed]))
        if fresh:
            queue.save(fresh)
    return Imported(len(fresh) - changed, changed, len(found) - len(fresh), blank)


def _questions(queue: Queue) -> list[str]:
    """The columns to fill in. The last is optional."""
    return [CORRECT, DEBATABLE, CAUSE, NOTE] if queue.auditing else [LABEL, NOTE]


def _texts(item: Item) -> dict[str, str]:
    text = item.row.text
    texts = {"Question": text.question, "Passages": joined(text.contexts), "Answer": text.answer}
    if case := item.case:
        doubted = [f"It doubts: {piece}" for piece in words.marked_answer(case)[1::2]]
        texts["What the check says"] = "\n\n".join([words.objection(case), *words.rationales(case), *doubted])
    return texts


def _heading(name: str, start: int) -> str:
    return f"{name} (part {start // _CELL + 1})" if start else name


def _cells(decision: Decision) -> list[str]:
    if not isinstance(decision, Review):
        return [_LABELS[decision.label], decision.note]
    said = ["yes" if answer else "no" for answer in (decision.correct, decision.debatable)]
    return [*said, words.REASONS[decision.cause] if decision.cause else "", decision.note]


def _mark(decision: Decision | None) -> str:
    """A short hash of a decision, which a trip through a spreadsheet does not alter."""
    answers = decision and answers_of(decision) | {"note": _essence(decision.note)}
    return short_hash(msgspec.json.encode(answers))[:6]


def _guarded(table: list[list[Any]], risky: str) -> list[list[Any]]:
    """An apostrophe keeps a cell that starts in a `risky` way as text."""

    def guard(cell: str) -> str:
        # Opened with the wrong separator, a CSV has cells that start in mid-text too.
        cell = re.sub(r'(?<=[,;\t\n])(?="*[-=+@])', " ", _CONTROL.sub(" ", cell))
        return f"'{cell}" if re.match(risky, cell, re.DOTALL) else cell

    return [[guard(cell) if isinstance(cell, str) else cell for cell in row] for row in table]


def _csv_bytes(table: list[list[Any]]) -> bytes:
    text = io.StringIO()
    # Excel would also rewrite whatever looks like a number or a date.
    csv.writer(text).writerows(_guarded(table, r"\s*[-=+@#']|(?!r[0-9a-f]{16}-)(?=.*\d).{1,30}\Z"))
    # Without the byte order mark, Excel does not read the file as UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _rows(queue: Queue, name: str) -> Iterator[tuple[str, dict[str, str] | BadRow]]:
    (source,) = open_sources(name)
    needed = ["id", "Passages", "Answer", *_questions(queue)[:-1]]
    for line, entry in source.entries():
        where = f"{source.name}, {'row' if source.format == 'xlsx' else 'line'} {line}"
        if not source.tabular:
            raise InputError(f"{source.name} is no spreadsheet. Name one that --export wrote.")
        if isinstance(entry, BadRow):
            yield where, entry
            continue
        cells = {column_key(key): "" if cell is None else str(cell) for key, cell in entry.items()}
        if lacking := [heading for heading in needed if column_key(heading) not in cells]:
            raise InputError(
                f'{source.name} has no column "{lacking[0]}". Restore that heading, '
                "or check that the sheet was exported from these files."
            )
        cells = {key: "" if cell.isspace() else cell for key, cell in cells.items()}
        yield (f"{where} (No. {cells['no.'][:10]})" if cells.get("no.") else where), cells


def _read_row(queue: Queue, cells: dict[str, str], reviewer: str) -> tuple[Item, Decision, str]:
    """The row's item, its decision, and the mark of the decision that it was exported with."""
    if not (id := _ID.fullmatch(column_key(cells["id"]).replace("_", "-"))):
        raise BadRow("its id is missing or damaged. Copy the id from a fresh export.")
    if (item := queue.items.get(id[1])) is None:
        raise BadRow(
            "no answer has this id: the files are others, or its text has changed since the export. "
            "Name the files that it came from, or delete the row."
        )
    for name, text in _texts(item).items():
        parts = (
            cells.get(column_key(_heading(name, start)), "") for start in range(0, len(text) or 1, _CELL)
        )
        # Excel's plain CSV has a question mark for each letter that Windows-1252 lacks.
        intact = map(_essence, (text, text.encode("cp1252", "replace").decode("cp1252")))
        if _essence("".join(parts)) not in intact:
            raise BadRow(
                f'"{name}" is not the text that belongs to this id. If it was edited or sorted on its own, '
                "copy your answers into a fresh export."
            )
    round: Round = 1 if id[2] == "1" else 2
    return item, queue.draft(reviewer, item, round, _answers(cells, queue.auditing)), id[3]


def _answers(cells: dict[str, str], auditing: bool) -> dict[str, Any]:
    def mistake(question: str) -> BadRow:
        cell = cells[column_key(question)]
        holds = f"holds {cell[:30]!r}" if cell else "is empty"
        return BadRow(f'"{question}" {holds}. Write one of: {", ".join(_OPTIONS[question])}.')

    def is_yes(question: str) -> bool:
        if (answer := yes_or_no(said[question])) is None:
            raise mistake(question)
        return bool(answer)

    said = {question: column_key(cells.get(column_key(question), "")).rstrip(".") for question in _OPTIONS}
    note = cells.get("note", "").removeprefix("'")
    if not auditing:
        if re.fullmatch(r"can_?(no|['’])?t_tell|\?", said[LABEL]):
            return {"label": None, "note": note}
        # 1 is yes to this question, but means hallucinated everywhere else.
        if said[LABEL][:1].isdigit():
            raise mistake(LABEL)
        return {"label": int(not is_yes(LABEL)), "note": note}
    answers = {"correct": is_yes(CORRECT), "debatable": is_yes(DEBATABLE), "note": note}
    if (answers["debatable"] or said[CAUSE]) and said[CAUSE] not in _CAUSES:
        raise mistake(CAUSE)
    return answers | {"cause": _CAUSES.get(said[CAUSE])}


def _essence(text: str) -> str:
    """Text without what spreadsheets change unasked: spacing, quotes, capitals and escapes."""
    plain = unicodedata.normalize("NFKC", _CONTROL.sub("", text)).casefold()
    return re.sub(r"_x00[0-9a-f]{2}_|[\s'\"‘’“”\u200b-\u200f\ufeff]", "", plain)
