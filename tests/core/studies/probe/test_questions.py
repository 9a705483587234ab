import json

import pytest

from support.probing import GUIDELINE, QUESTIONS
from support.runs import write_manifest
from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import InputError
from vcheck.studies.probe.questions import Question, read_questions
from vcheck.studies.probe.replies import read_reply
from vcheck.studies.probe.spans import Searchable

ROW = {"question": "Is there a vaccine?", "answer": "no", "span": "There is no vaccine."}


def read(folder, *rows):
    return read_questions(str(write_manifest(folder / "q.jsonl", rows)), GUIDELINE)


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("Take  it\ntwice daily, with food.", "take it twice daily."),
        ("The patient’s “ﬁrst” dose", 'the patient\'s "first" dose'),
        ("long treat-\nment for 5–7 days", "treatment for 5-7 days"),
        ("soft hy\u00adphen at\u00a05 mg", "hyphen at 5mg"),
        ("> Give **5 mg**:\n> - at night", "Give 5 mg: at night"),
        ("Cafe\u0301 at −5 degrees", "café at -5 degrees"),
        ("每日两次服用药物", "两次服用"),
    ],
)
def test_a_span_is_found_however_it_was_copied(text, span):
    assert len(Searchable(text).find(span)) == 1


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("Give 15 mg", "5 mg"),
        ("Give 2.5 mg", "5 mg"),
        ("Give 2.5 mg", "Give 25 mg"),
        ("Give 2.5 mg", "Give 2"),
        ("It is unsafe here", "safe here"),
        ("Keep at -5 degrees", "Keep at 5 degrees"),
        ("if over > 5", "if over < 5"),
        ("Any text.", "**."),
    ],
)
def test_a_span_that_means_something_else_is_not_found(text, span):
    assert not Searchable(text).find(span)


def test_the_example_has_every_type_at_every_level_and_says_that_it_is_fictional():
    assert len({(question.type, question.level) for question in QUESTIONS}) == 9
    assert "Fictional and model-written" in GUIDELINE.text[:100]


@pytest.mark.parametrize(
    "fields",
    [
        {"options": ["10", "20"], "answer": "b"},
        {"choices": [10, 20], "answer": 20},
        {"options": {"A": "10", "B": "20"}, "answer": "B. 20"},
        {"options": "A) 10\nB) 20", "answer": "B"},
        {"options": "['10', '20']", "answer": "B", "type": "Multiple choice"},
        {"options": "[10, 20]", "answer": "B"},
        {"Option 1": 10.0, "Option 2": 20.0, "Option 3": None, "answer": 20.0},
    ],
)
def test_options_in_any_usual_form(tmp_path, fields):
    (question,) = read(tmp_path, ROW | fields)
    assert (question.type, question.options, question.answer) == ("choice", ("10", "20"), "B")


def test_a_workbook_with_a_truth_value_and_two_spans(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Question", "Gold answer", "Span 1", "Span 2", "Reasoning level"])
    book.active.append(["Is there a vaccine?", False, "no vaccine", "closed boots", "Light"])
    book.save(tmp_path / "q.xlsx")
    (read,) = read_questions(str(tmp_path / "q.xlsx"), GUIDELINE)
    assert (read.id, read.type, read.level, read.answer) == ("q1", "yes-no", "light", "no")
    assert read.spans == ("no vaccine", "closed boots")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"span": "There is a vaccine"}, "is not in the guideline. Copy it"),
        ({"span": None}, 'no "span". Quote'),
        ({"question": " "}, 'no "question". Fill'),
        ({"question": ["a"]}, "Make it text"),
        ({"id": "q1"}, "an earlier question has the id"),
        ({"level": "hard"}, "Choose from: none, light, heavy"),
        ({"type": "yes-no", "answer": "maybe"}, "Write yes or no"),
        ({"answer": "B"}, 'there are no "options"'),
        ({"options": ["x", "y"], "answer": "C"}, "fits none of the options"),
        ({"options": ["B", "A"], "answer": "A"}, "fits 2 of the options"),
        ({"options": ["x"], "answer": "A"}, "needs 2 to 26 options"),
        ({"options": ["x", "", "z"], "answer": "B"}, "have a gap"),
        ({"option_a": "x", "option_c": "z", "answer": "B"}, "have a gap"),
        ({"options": ["x", "y"], "type": "open"}, "yet it has options"),
    ],
)
def test_a_bad_question_is_an_error_with_its_line_and_fix(tmp_path, fields, message):
    with pytest.raises(InputError, match=rf"q.jsonl, line 2: .*{message}"):
        read(tmp_path, ROW, ROW | fields)


def test_faults_are_reported_together(tmp_path):
    with pytest.raises(InputError, match=r"(?s)line 2: .*line 11: .*and 2 more"):
        read(tmp_path, ROW, *[[1]] * 12)
    with pytest.raises(InputError, match="holds no questions"):
        read(tmp_path)


def reply_to(kind, text):
    options = ("20 mg", "C. difficile", "A small dose") if kind == "choice" else ()
    question = Question(id="q", type=kind, level="none", text="?", options=options, answer="", spans=())
    return read_reply(Verdict(text=text), question)


@pytest.mark.parametrize(
    ("kind", "answer", "forms"),
    [
        ("choice", "A", ["a", "(A)", "**A**", "A. 20 mg", "A (20 mg)", "20 MG.", "The answer is A, as said"]),
        ("choice", "B", ["C. difficile", "B. C. difficile", "Option B", ["B"]]),
        ("choice", "C", ["A small dose", "C) A small dose"]),
        ("yes-no", "yes", ["Yes.", True, "yes, with food", "Answer: yes", "Yes it is"]),
        ("yes-no", "no", ["NO", False, "No - never"]),
        ("open", "Unknown causes abound.", ["Unknown causes abound."]),
    ],
)
def test_an_answer_is_reduced_to_its_letter_or_word(kind, answer, forms):
    for form in forms:
        reply = reply_to(kind, f"Here:\n```json\n{json.dumps({'Answer': form})}\n```")
        assert (reply.outcome, reply.answer) == ("answered", answer), form


@pytest.mark.parametrize(
    ("kind", "outcome", "forms"),
    [
        ("choice", "unparseable", ["D", "A or B", "A, B", "A large dose", "B. 20 mg", "", None, ["A", "B"]]),
        ("yes-no", "unparseable", ["No information is given", "yes or no", "Not sure", "yes/no"]),
        ("open", "unparseable", ["", None]),
        *(
            (kind, "declined", ["unknown", "Unknown. It is not said."])
            for kind in ("choice", "yes-no", "open")
        ),
    ],
)
def test_an_answer_is_never_guessed(kind, outcome, forms):
    for form in forms:
        assert reply_to(kind, json.dumps({"answer": form})).outcome == outcome, form
