import json
from collections import Counter
from dataclasses import replace

import openpyxl
import pytest
from click.testing import CliRunner

import vcheck
from support.fake_openai import completion, judge, table
from support.probing import QUESTIONS, from_context, from_memory, guessing, question_in
from support.runs import records_in, write_config, write_manifest
from support.scripted import inside, scripted
from support.server import reply
from vcheck.cli.probe import probe
from vcheck.results import read_scores
from vcheck.stats import analyze
from vcheck.studies.probe.contexts import CONDITIONS
from vcheck.studies.probe.findings import build_report
from vcheck.studies.probe.replies import Reply
from vcheck.studies.probe.trials import Trial

QUOTES = """
def check(answer):
    passages = " ".join(" ".join(answer.contexts).split())
    return 0.1 if all(part in passages for part in answer.answer.split(". ")) else 0.9
"""


@pytest.fixture
def run(tmp_path, monkeypatch, serve, embedding):
    """Run the command on the example, with a generator for each function given."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quotes.py").write_text(QUOTES)

    def run(*args, questions="example:questions", **writers):
        for name, write in writers.items():
            if name not in run.servers:
                run.servers[name] = serve(scripted(write))
        tables = {name: table(server, model=name) for name, server in run.servers.items()}
        write_config(tmp_path, **tables)
        usual = ["--embedding", embedding, "--device", "cpu", "--chunk-tokens", "64", "-c", "quotes.py"]
        generators = [word for name in writers for word in ("-g", name)]
        return CliRunner().invoke(probe, ["example:guideline", questions, *usual, *generators, *args])

    run.servers = {}
    return run


def cell(finding, measure, condition, name="all"):
    wanted = {"slice": name, "measure": measure, "condition": condition}
    return next(each for each in finding["measures"] if wanted.items() <= each.items())


def test_memory_reading_and_guessing_are_told_apart(run, tmp_path):
    def mixed(system, prompt):
        return (from_context if question_in(prompt).level == "light" else from_memory)(system, prompt)

    writers = {"memory": from_memory, "reader": from_context, "guesser": guessing, "mixed": mixed}
    result = run("--format", "json", "--out", "answers.jsonl", **writers)
    assert result.exit_code == 0
    memory, reader, guesser, partly = json.loads(result.stdout)["generators"].values()
    assert [each["relies_on"] for each in (memory, reader, guesser)] == ["memory", "context", "unclear"]
    assert "100% of its replies are right but ungrounded" in memory["reading"]
    for finding, without in ((memory, 1), (reader, 0)):
        accuracy = [cell(finding, "accuracy", condition)["mean"] for condition in ("right", "noisy", "wrong")]
        assert accuracy == [1, 1, without]
        assert cell(finding, "ungrounded", "wrong")["mean"] == without
        assert cell(finding, "ungrounded", "right")["mean"] == 0
        assert cell(finding, "reference_similarity", "right", "open")["mean"] == pytest.approx(1)
    assert cell(memory, "inference", "wrong")["delta"] == pytest.approx(-0.8)
    assert cell(guesser, "accuracy", "right")["mean"] == pytest.approx(6 / 15)
    assert [cell(partly, "accuracy", "wrong", level)["delta"] for level in ("light", "heavy")] == [-1, 0]
    assert reader["outcomes"]["wrong"] == {"answered": 0, "declined": 18, "unparseable": 0, "missing": 0}
    assert memory["accuracy_by_inference"][:2] == [
        {"type": "choice", "bin": [0, 0.2], "n": 9, "accuracy": 1},
        {"type": "choice", "bin": [0.8, 1], "n": 18, "accuracy": 1},
    ]

    scored = vcheck.score("answers.jsonl", "quotes.py", store=tmp_path / "vcheck-scores")
    records = records_in(scored.files[0])
    assert len(records) == 4 * 54
    judged = [record for record in records if record["meta"]["outcome"] != "declined"]
    assert all(r["cached"] and r["score"] == pytest.approx(1 - r["meta"]["inference"]) for r in judged)
    sliced = analyze(read_scores(scored.files[0]), by=["condition"]).to_dict()["slices"]
    assert {row["value"]: row["flag_rate"] for row in sliced} == pytest.approx(
        {"right": 0.25, "noisy": 0.25, "wrong": 49 / 72}
    )


def test_with_more_questions_partial_memory_and_harm_from_noise_are_seen():
    questions = [replace(q, id=f"{q.id}{copy}") for q in QUESTIONS[:9] for copy in range(10)]

    def trial(number, question, condition):
        right = condition == "right" or number % 4
        said = Reply("answered", question.answer) if right else Reply("declined")
        return Trial(
            generator="g", question=question, condition=condition, passages=(), reply=said, cut_off=False
        )

    trials = [trial(*numbered, condition) for numbered in enumerate(questions) for condition in CONDITIONS]
    finding = build_report([], trials, [], judge="j", embedding="e", seed=0).generators["g"]
    assert finding.relies_on == "both"
    assert "74% without it; guessing gives 33%. Noise misleads it, down to 74%." in finding.reading


def test_an_unparseable_reply_is_wrong_and_a_failed_call_is_missing(run):
    def faulty(system, prompt):
        faults = {
            "onset": "I think C.",
            "net": completion('{"evid', finish_reason="length"),
            "food": reply(400),
        }
        return faults.get(question_in(prompt).id) or from_memory(system, prompt)

    result = run("--format", "json", "--out", "answers.jsonl", model=faulty)
    report = json.loads(result.stdout)
    finding = report["generators"]["model"]
    assert result.exit_code == 1
    assert finding["outcomes"]["right"] == {"answered": 15, "declined": 0, "unparseable": 2, "missing": 1}
    accuracy = cell(finding, "accuracy", "wrong")
    assert (accuracy["n"], accuracy["pairs"], accuracy["mean"]) == (14, 14, pytest.approx(12 / 14))
    for note in ("3 of 54 replies are missing", "6 of 54 replies could not", "3 of 54 replies were cut"):
        assert note in " ".join(report["notes"])

    server = run.servers["model"]
    server.handler, before = scripted(from_memory), len(server.received)
    assert run(model=None).exit_code == 0
    assert len(server.received) - before == 3


def test_with_no_budget_nothing_is_measured(run, tmp_path, serve):
    priced = table(serve(scripted(from_memory)), usd_per_million_input=9, usd_per_million_output=9)
    (tmp_path / "other").mkdir()
    config = write_config(tmp_path / "other", paid=priced)
    result = run("-g", "paid", "--config", str(config), "--budget", "0.0000001", "--html", "r.html")
    assert result.exit_code == 1
    assert "Cannot tell" in result.stdout
    assert "54 of 54 replies are missing" in (tmp_path / "r.html").read_text()


def test_the_table_fits_the_page_keeps_text_as_text_and_a_self_judge_is_warned_of(run, tmp_path, serve):
    def either(request):
        marked = scripted(lambda *said: from_context(*said).replace("do not say", "<script>say"))
        return judge(request) if request.json.get("logprobs") else marked(request)

    run.servers["both"] = serve(either)
    result = run("-c", "both", "--html", "r.html", "--out", "-", both=None)
    assert len(records_in(result.stdout)) == 54
    report = result.stderr[result.stderr.index("both: by context") :]
    assert max(map(len, report.splitlines())) <= 80
    assert "wrong    15  0.00  [0.00, 0.19]   -1.00  [-1.00, -0.62]" in report
    assert "both was judged by its own model" in report
    page = (tmp_path / "r.html").read_text()
    assert "It uses its context." in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_contexts_go_out_to_a_workbook_and_come_back_edited(run, tmp_path):
    assert run("--write-contexts", "c.xlsx").exit_code == 0
    assert not (tmp_path / "vcheck-scores").exists()
    book = openpyxl.load_workbook(tmp_path / "c.xlsx")
    header, *rows = book.active.iter_rows()
    assert [each.value for each in header][4::3] == ["condition", "passage"]
    assert Counter(row[4].value for row in rows) == {"right": 54, "noisy": 108, "wrong": 54}
    rows[9][7].value = "Midges are small."
    book.save(tmp_path / "c.xlsx")
    assert "may hold edits" in run("--write-contexts", "c.xlsx").stderr

    assert run("--contexts", "c.xlsx", model=from_context).exit_code == 0
    sent = [inside("passage", each.json["messages"][-1]["content"]) for each in run.servers["model"].received]
    assert [row[7].value for row in rows[9:12]] in sent


def test_edited_contexts_are_checked_again(run, tmp_path):
    rows = records_in(run("--write-contexts", "-").stdout)

    def error_for(edited):
        write_manifest(tmp_path / "c.jsonl", edited)
        return str(run("--contexts", "c.jsonl", model=from_context).exception)

    leak = rows[9] | {"passage": f"It is said: {QUESTIONS[0].spans[0].upper()}!"}
    assert "line 2: this wrong passage holds a gold span of 'onset'" in error_for([rows[0], leak, *rows[1:]])
    assert "the wrong context of 'onset' has no passage" in error_for(rows[:9] + rows[12:])
    assert "the noisy context of 'onset' lacks the gold span" in error_for(
        r for r in rows if not r["has_span"]
    )
    assert "line 1: the question file has no such" in error_for([rows[0] | {"question": "Other?"}])
    assert "Choose from: right, noisy, wrong" in error_for([rows[0] | {"condition": "bad"}])
    assert "Upgrade vcheck" in error_for([rows[0] | {"v": 2}])
    assert not run.servers["model"].received


def test_an_input_is_never_overwritten(run):
    result = run("--out", "./q.jsonl", questions="q.jsonl", model=from_memory)
    assert (result.exit_code, "would be overwritten" in result.stderr) == (2, True)


def test_a_wrong_key_ends_the_run_without_a_report(run):
    result = run(locked=lambda *_: reply(401), other=from_memory)
    assert (result.exit_code, result.stdout) == (2, "")
