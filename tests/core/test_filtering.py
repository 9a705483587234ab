import json
import random

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from support.fake_openai import table
from support.runs import jsonl, records_in, write_config
from support.scripted import inside, scripted
from support.server import reply
from vcheck.manifests.checker import Answer
from vcheck.manifests.rows import build_row
from vcheck.studies.filtering import Filters, filter_rows, overlap
from vcheck.workbench import Workbench

PASSAGE = "The trial gave 5 mg daily to forty adults for six weeks."
WORDS = st.lists(st.sampled_from(["aa", "bb", "cc"]), min_size=3, max_size=12).map(" ".join)


def row(answer, label=0, **more):
    return {"contexts": [PASSAGE], "answer": answer, "label": label, **more}


def filtered(fields, **filters):
    rows = [build_row(each, dataset="d") for each in fields]
    return anyio.run(Workbench().run, lambda bench: filter_rows(bench, rows, Filters(**filters)))


@given(WORDS, WORDS)
def test_overlap_is_the_share_of_scikit_learns_ngrams(answer, passage):
    ngrams = CountVectorizer(ngram_range=(3, 3)).build_analyzer()
    expected = sum(ngram in ngrams(passage) for ngram in ngrams(answer)) / len(ngrams(answer))
    assert overlap(Answer(answer=answer, contexts=(passage,)), 3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "share"), [("Forty ADULTS!", 1), ("forty weeks", 0), ("0.5 mg", 0), ("", 0)]
)
def test_a_short_answer_must_match_whole(answer, share):
    assert overlap(Answer(answer=answer, contexts=(PASSAGE,)), 5) == share


def test_duplicates_go_but_answers_that_differ_in_a_number_or_question_stay():
    result = filtered(
        [
            row("It works.", None),
            row("it  WORKS", 1),
            row("Give <5 mg."),
            row("Give >5 mg."),
            row("Yes.", question="A?"),
            row("Yes.", question="B?"),
            row("Both.", 0),
            row("Both.", 1),
        ]
    )
    assert [kept.text.answer for kept in result.rows] == [
        "it  WORKS",
        "Give <5 mg.",
        "Give >5 mg.",
        "Yes.",
        "Yes.",
    ]
    assert "both labels" in result.notes[0]


def test_balance_is_even_and_does_not_depend_on_the_order():
    sizes = {("a", 0): 30, ("a", 1): 8, ("b", 0): 12, ("b", 1): 20, ("b", None): 3, ("c", 0): 5}
    fields = [
        row(f"{cell} n{n}", cell[1], dataset=cell[0]) for cell, size in sizes.items() for n in range(size)
    ]

    def cells(result):
        return [sum((kept.dataset, kept.label) == cell for kept in result.rows) for cell in sizes]

    result = filtered(fields, balance=True)
    assert (cells(result), result.notes) == ([8, 8, 8, 8, 0, 0], ["Dropped for want of both labels: c."])
    assert cells(filtered(fields, per_cell=10)) == [8, 8, 10, 10, 0, 0]
    shuffled = random.Random(0).sample(fields, len(fields))
    ids = {kept.id for kept in result.rows}
    assert ids == {kept.id for kept in filtered(shuffled, balance=True).rows}
    assert ids != {kept.id for kept in filtered(fields, balance=True, seed=1).rows}


def test_the_command_counts_each_stage_and_a_rerun_pays_only_for_what_failed(tmp_path, serve, vcheck):
    down = {"Ten improved."}

    def sort(system, prompt):
        (answer,) = inside("answer", prompt)
        kind = "unverifiable" if "lovely" in answer else "verifiable"
        return reply(400) if answer in down else json.dumps({"kind": kind})

    server = serve(scripted(sort))
    write_config(tmp_path, sorter=table(server))
    answers = [row(PASSAGE), row("A lovely trial."), row("Ten improved.", 1), *[row("Adults took it.")] * 2]
    first = vcheck("data", "filter", "-", "--model", "sorter", stdin=jsonl(answers))
    assert (first.returncode, len(records_in(first.stdout))) == (1, 1)
    assert "gave no verdict" in first.stderr
    down.clear()
    second = vcheck("data", "filter", "-", "--model", "sorter", stdin=jsonl(answers))
    assert [kept["answer"] for kept in records_in(second.stdout)] == ["Ten improved.", "Adults took it."]
    assert [" ".join(line.split()) for line in second.stderr.splitlines()[-4:]] == [
        "read 5 4 1 0",
        "not a duplicate 4 3 1 0",
        "not a copy 3 2 1 0",
        "verifiable 2 1 1 0",
    ]
    assert (second.returncode, len(server.received)) == (0, 4)
    assert not any(b"forty" in request.data for request in server.received)
