"""The contexts as a table with a row per passage, for a person to check and edit."""

import io
from collections.abc import Sequence

from vcheck.manifests.rows import BadRow
from vcheck.onnx_models.embedding import Embedder
from vcheck.studies.probe.contexts import CONDITIONS, Case, leaks
from vcheck.studies.probe.inputs import Fields, read_table, refuse, required
from vcheck.studies.probe.questions import Question, same_words
from vcheck.studies.probe.spans import Searchable

VERSION = 1
_COLUMN_WIDTHS = {"question": 40, "gold_answer": 25, "passage": 130}


def context_rows(cases: Sequence[Case], embedder: Embedder) -> list[Fields]:
    return [
        {
            "v": VERSION,
            "id": case.question.id,
            "question": case.question.with_options,
            "gold_answer": case.question.answer,
            "condition": condition,
            "has_span": leaks(passage, case.question),
            "cosine": round(float(embedder.embed(passage) @ embedder.embed(case.question.text)), 3),
            "passage": passage,
        }
        for case in cases
        for condition, passages in case.contexts.items()
        for passage in passages
    ]


def as_workbook(rows: Sequence[Fields]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook()
    (sheet,) = book.worksheets
    sheet.freeze_panes = "A2"
    for column, name in enumerate(rows[0], 1):
        sheet.column_dimensions[get_column_letter(column)].width = _COLUMN_WIDTHS.get(name, 10)
        for line, value in enumerate([name, *(row[name] for row in rows)], 1):
            is_text = isinstance(value, str)
            cell = sheet.cell(line, column, ILLEGAL_CHARACTERS_RE.sub(" ", value) if is_text else value)
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if is_text:
                cell.data_type = "s"  # never a formula
    book.save(file := io.BytesIO())
    return file.getvalue()


def read_cases(name: str, questions: Sequence[Question]) -> list[Case]:
    """The edited contexts, held to the same rules as those that were built."""
    by_id = {question.id: question for question in questions}
    passages: dict[tuple[str, str], list[str]] = {}

    def take(fields: Fields) -> None:
        if fields.get("v", VERSION) not in (VERSION, str(VERSION)):
            raise BadRow(f'"v" is not {VERSION}. Upgrade vcheck, or write the contexts again.')
        question = by_id.get(required(fields, "id"))
        if not question or not same_words(
            str(fields.get("question", question.with_options)), question.with_options
        ):
            raise BadRow("the question file has no such question under this id. Mend or delete the row.")
        condition, passage = required(fields, "condition").lower(), required(fields, "passage")
        if condition not in CONDITIONS:
            raise BadRow(f'"condition" is {condition[:40]!r}. Choose from: {", ".join(CONDITIONS)}.')
        if condition == "wrong" and leaks(passage, question):
            raise BadRow(f"this wrong passage holds a gold span of {question.id!r}. Cut that out of it.")
        passages.setdefault((question.id, condition), []).append(passage)

    read_table(name, take)
    cases = [Case(q, {c: tuple(passages.get((q.id, c), ())) for c in CONDITIONS}) for q in questions]
    refuse([f"{name}: {fault}" for case in cases for fault in _gaps(case)])
    return cases


def _gaps(case: Case) -> list[str]:
    faults = []
    for condition, passages in case.contexts.items():
        context = f"the {condition} context of {case.question.id!r}"
        if not passages:
            faults.append(f"{context} has no passage. Add a row for it.")
        elif condition != "wrong":
            searchable = list(map(Searchable, passages))
            lost = [span for span in case.question.spans if not any(text.find(span) for text in searchable)]
            faults += [f"{context} lacks the gold span {span[:60]!r}. Put it back." for span in lost]
    return faults
