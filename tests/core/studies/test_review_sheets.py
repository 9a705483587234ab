import csv
import io
import re
import stat

import openpyxl
import pytest
import xlsxwriter
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from support.reviewing import RIGHT, VAGUE, WRONG, answer, candidate, queue_of, write
from vcheck.cli import audit_review
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.label_files import read_labels
from vcheck.studies.review.log import read_reviews
from vcheck.studies.review.queue import answers_of
from vcheck.studies.review.sheets import CAUSE, CORRECT, DEBATABLE, LABEL, export_sheet, import_sheet

AWKWARD = [
    '=HYPERLINK("x")',
    "+1",
    "- a\n- b;=1,@c",
    "\t@SUM(1)",
    "#N/A",
    "1/2",
    "'tis ≥ 5 µg\x07\r\n",
    "_x000D_",
]


@pytest.fixture
def queue(tmp_path):
    return queue_of(
        tmp_path / "c.jsonl", [candidate(n, answer=f"Give “≥ 0.{n} mg”, José.") for n in range(3)]
    )


def exported(queue, reviewer="ann", round=1):
    path = queue.log.path.with_name("out.csv")
    export_sheet(queue, reviewer, round, path)
    rows = list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))
    path.unlink()
    return rows


def returned(queue, rows, encoding="utf-8", **dialect):
    path = queue.log.path.with_name("back.csv")
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return import_sheet(queue, str(path))


def said(correct="yes", debatable="no", cause="", note=""):
    return {CORRECT: correct, DEBATABLE: debatable, CAUSE: cause, "Note": note}


def standing(queue):
    return {review.id: answers_of(review) for review in read_reviews(queue.log.path)}


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_answers_come_back_as_excel_saves_them_and_in_any_order(queue, encoding, delimiter):
    rows = exported(queue)
    rows[0] |= said(" Yes ", "NO")
    rows[2] |= said("FALSE", "y", "numbers or rounding", "See table 2")
    assert returned(queue, rows[::-1], encoding, delimiter=delimiter) == (2, 0, 0, 1)
    assert standing(queue) == {
        "id-0": {"correct": True, "debatable": False, "cause": None, "note": ""},
        "id-2": {"correct": False, "debatable": True, "cause": "numerical", "note": "See table 2"},
    }
    assert returned(queue, rows) == (0, 0, 2, 1)


def test_a_workbook_holds_no_formula_and_survives_another_program(tmp_path):
    long = "Lorem 😀 ipsum. " * 3000
    rows = [answer(n, answer=text, contexts=[long if n == 0 else text]) for n, text in enumerate(AWKWARD)]
    queue, path = queue_of(tmp_path / "m.jsonl", rows), tmp_path / "ann.xlsx"
    export_sheet(queue, "ann", 1, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    sheet = openpyxl.load_workbook(path).active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    table = [list(row) for row in sheet.values]
    assert sum(str(cell).count("😀") for row in table for cell in row) == 3000

    replies = ["yes", "No", "can't tell", True, False, "Cannot tell", "yes", "no"]
    with xlsxwriter.Workbook(tmp_path / "back.xlsx") as book:
        again = book.add_worksheet()
        for number, row in enumerate(table):
            if number > 1:
                row[table[1].index(LABEL)] = replies[number - 2]
            again.write_row(number, 0, row)
    assert import_sheet(queue, str(tmp_path / "back.xlsx")) == (8, 0, 0, 0)
    labels = read_labels(queue.labels_path)
    assert [label.label for label in labels] == [0, 1, None, 0, 1, None, 0, 1]
    assert [label.id for label in labels] == [item.row.id for item in queue.assigned("ann", 1)]


def test_no_cell_of_a_csv_starts_a_formula_whatever_the_separator(tmp_path):
    queue = queue_of(tmp_path / "m.jsonl", [answer(n, answer=text) for n, text in enumerate(AWKWARD)])
    export_sheet(queue, "=ann", 1, tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8-sig")
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match("[-=+@\t\r]", cell)]
    assert "'1/2" in text


@settings(max_examples=15)
@given(st.lists(st.text(max_size=12) | st.sampled_from(AWKWARD), min_size=3, max_size=3), st.booleans())
def test_any_text_comes_back_unchanged(tmp_path_factory, texts, workbook):
    folder = tmp_path_factory.mktemp("trip")
    queue = queue_of(folder / "c.jsonl", [candidate(0, answer=texts[0], contexts=[texts[1]])])
    queue.decide("ann", queue.assigned("ann", 1)[0], 1, VAGUE | {"note": texts[2]})
    path = folder / ("out.xlsx" if workbook else "out.csv")
    export_sheet(queue, "ann", 1, path)
    assert import_sheet(queue, str(path)) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({CORRECT: "perhaps"}, "holds 'perhaps'. Write one of: yes, no"),
        ({DEBATABLE: ""}, "is empty. Write one of: yes, no"),
        ({DEBATABLE: "yes"}, "is empty. Write one of: Needs background"),
        ({CAUSE: "other"}, "and none if it is not"),
        ({"Answer": "Give “≥ 01 mg”, José."}, '"Answer" is not the text'),
        ({"Answer": "Give “≤ 0.1 mg”, José."}, '"Answer" is not the text'),
        ({"Passages": "Passage 2."}, '"Passages" is not the text'),
        ({"id": ""}, "id is missing"),
        ({"Reviewer": ""}, "add --reviewer"),
    ],
)
def test_a_faulty_row_is_named_and_nothing_is_imported(queue, change, message):
    rows = [row | said() for row in exported(queue)]
    rows[1] |= change
    with pytest.raises(InputError, match=rf"back.csv, line \d+ \(No. 2\): .*{re.escape(message)}"):
        returned(queue, rows)
    assert not queue.log.path.exists()


def test_a_sheet_that_no_longer_fits_is_refused(queue, tmp_path):
    rows = [row | said() for row in exported(queue)]
    with pytest.raises(InputError, match="an earlier row has this id"):
        returned(queue, [rows[0], rows[0] | said("no")])
    with pytest.raises(InputError, match='no column "Passages"'):
        returned(queue, [{name: cell for name, cell in rows[0].items() if name != "Passages"}])
    with pytest.raises(InputError, match="text has changed since the export"):
        returned(queue_of(tmp_path / "c.jsonl", [candidate(0)]), rows[:1])


def test_a_number_is_no_label_since_it_could_mean_either(tmp_path):
    queue = queue_of(tmp_path / "m.jsonl", [answer(0)])
    with pytest.raises(InputError, match="holds '1'"):
        returned(queue, [row | {LABEL: "1"} for row in exported(queue)])


def test_an_old_sheet_does_not_revert_the_page(queue):
    first, second, _ = queue.assigned("ann", 1)
    for item in (first, second):
        queue.decide("ann", item, 1, RIGHT)
    rows = exported(queue)
    queue.undo("ann", first, 1)
    queue.decide("ann", first, 1, WRONG)
    rows[1] |= said("no")
    assert returned(queue, rows) == (0, 1, 1, 1)
    assert [answers["correct"] for answers in standing(queue).values()] == [False, False]


def test_both_rounds_go_out_without_the_other_reviewers_answers(queue):
    blank = exported(queue, "ben")
    for item, answers in zip(queue.assigned("ann", 1), [RIGHT, VAGUE | {"note": "Mine"}, RIGHT], strict=True):
        queue.decide("ann", item, 1, answers)
    assert exported(queue, "ben") == blank
    returned(queue, [row | said() for row in blank])
    (again,) = exported(queue, "ben", 2)
    assert again == blank[1] | {"No.": "1", "id": again["id"]}
    returned(queue, [again | said("no")])
    assert [(r.reviewer, r.id, r.correct) for r in read_reviews(queue.log.path) if r.round == 2] == [
        ("ben", "id-1", False)
    ]
    with pytest.raises(InputError, match="begun the second round"):
        returned(queue, [blank[0] | said("no")])


def test_the_command_exports_once_and_imports(tmp_path, monkeypatch):
    monkeypatch.setattr("vcheck.cli.terminal.show_log", lambda: None)
    file, sheet = write(tmp_path / "m.jsonl", [answer(n) for n in range(5)]), tmp_path / "ann.csv"

    def run(*flags):
        return (
            CliRunner().invoke(audit_review.review, [file, *map(str, flags)], catch_exceptions=False).stderr
        )

    assert "Wrote 2 answers for Ann" in run("--reviewer=Ann", "--limit=2", "--export", sheet)
    with pytest.raises(ConfigError, match="may hold answers"):
        run("--export", sheet, "--reviewer=Ann")
    sheet.write_bytes(sheet.read_bytes().replace(b",,,Ann", b",no,,Ann"))
    assert "Ann: 2 of 5 done" in run("--import", sheet)
    assert [(label.label, label.drawn) for label in read_labels(tmp_path / "m.labels.jsonl")] == [
        (1, "random")
    ] * 2
