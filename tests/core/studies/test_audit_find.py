import json
import random
import re

import anyio
import pytest

import vcheck
from support.fake_openai import judge, table
from support.runs import jsonl, records_in, rows, true_score, write_config, write_manifest
from support.scripted import inside, scripted
from support.server import reply
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.studies.audit.finding import find
from vcheck.studies.review.candidates import candidate_line, read_candidates
from vcheck.workbench import Workbench

IMPORTS = [f"import:{name}:high=hallucinated" for name in "ab"]


def found_in(folder, manifest, checkers=(), judges=(), top="", **tables):
    bench = Workbench(config=write_config(folder, top, **tables), store=folder / "store")
    return anyio.run(bench.run, lambda bench: find(bench, manifest, checkers, judges))


def ids(findings):
    return [candidate.row.id for candidate in findings.candidates]


def flipped(count, numbers):
    return [row | {"label": row["label"] ^ (number in numbers)} for number, row in enumerate(rows(count))]


def model(grade=lambda criterion, number, rationale: True):
    """A checker that is always right and signs with its style, and a judge that grades as told."""

    def write(system, prompt):
        number = int(re.search(r"No(\d+)", prompt)[1])
        if criterion := re.search(r"The criterion is (?:logical )?(\w+)", system):
            passes = grade(criterion[1], number, inside("rationale", prompt)[0])
            return json.dumps({"reason": "So.", "passes": passes}) if isinstance(passes, bool) else passes
        style = "few" if "Extraction" in system else "zero"
        return f"{style} [{'Contradictory' if number % 2 else 'Attributable'}]"

    return scripted(write)


@pytest.mark.parametrize("judges", [(), ("m",)])
def test_a_judge_that_is_right_finds_exactly_the_flips_and_is_paid_once(tmp_path, serve, judges):
    server = serve(model())
    flips = set(random.Random(0).sample(range(100), 5))
    for _ in range(2):
        findings = found_in(tmp_path, flipped(100, flips), ["m:zero-shot"], judges, m=table(server))
        assert sorted(ids(findings)) == sorted(f"r{number}" for number in flips)
        assert len(server.received) == 100 + 15 * len(judges)
    assert vcheck.read_scores(tmp_path / "store")["cached"].tolist() == [True] * 100


def test_one_checker_lists_by_distance_from_the_label(tmp_path, serve):
    answers = rows(40) + [row | {"label": None} for row in rows(5, 40)]
    server = serve(judge)
    findings = found_in(tmp_path, answers, top='default = ["m", "length"]', m=table(server))
    distances = {f"r{n}": abs(true_score(n) - n % 2) for n in range(40) if (true_score(n) >= 0.5) != n % 2}
    assert {each.row.id: each.doubt for each in findings.candidates} == pytest.approx(distances)
    assert [each.doubt for each in findings.candidates] == pytest.approx(sorted(distances.values())[::-1])
    assert (findings.rows, findings.labelled, len(server.received)) == (45, 40, 40)
    assert findings.candidates[0].checkers == ["m"]


def test_ties_go_to_the_checker_that_seldom_dissents_in_any_order_of_rows(tmp_path):
    scores = [(1, 0), (1, 0), (0, 1), (1, 1), (1, 0), (0, 0), (0.5, 0), (0.49, None), (None, None)]
    answers = [row | {"label": 0, "a": a, "b": b} for row, (a, b) in zip(rows(9), scores, strict=True)]
    findings = found_in(tmp_path, answers, IMPORTS)
    assert (ids(findings)[:2], ids(findings)[5:], findings.unscored) == (["r3", "r2"], ["r6"], 1)
    assert ids(found_in(tmp_path, answers[::-1], IMPORTS)) == ids(findings)


def test_a_rationale_must_pass_every_judge_and_one_that_does_is_enough(tmp_path, serve):
    failing = {"completeness": 0, "coherence": 1, "faithfulness": 2}

    def grade(criterion, number, rationale):
        return number != failing[criterion] and (number != 3 or rationale.startswith("few"))

    servers = {name: serve(model(grade)) for name in ("m", "x", "y", "z")}
    tables = {name: table(server, model=name) for name, server in servers.items()}
    findings = found_in(tmp_path, flipped(8, range(5)), ["m:zero-shot", "m:few-shot"], list("xyz"), **tables)
    assert {each.row.id: [d.checker for d in each.dissents] for each in findings.candidates} == {
        "r3": ["m:few-shot"],
        "r4": ["m:few-shot", "m:zero-shot"],
    }
    assert (findings.disputed, findings.rationales, findings.pending) == (5, 10, 0)
    assert findings.passed == {"completeness": 7, "coherence": 5, "faithfulness": 3}
    assert [len(servers[name].received) for name in "xyz"] == [10, 7, 5]


@pytest.mark.parametrize("failure", [reply(400), '{"passes": "no"}'])
def test_a_failed_grade_leaves_the_row_pending_until_a_rerun(tmp_path, serve, failure):
    server = serve(model(lambda criterion, number, _: (criterion, number) != ("coherence", 1) or failure))
    arguments = (tmp_path, flipped(4, {0, 1}), ["m:zero-shot"], ["m"])
    findings = found_in(*arguments, m=table(server))
    assert (ids(findings), findings.pending) == (["r0"], 1)
    server.handler = model()
    findings = found_in(*arguments, m=table(server))
    assert (sorted(ids(findings)), findings.pending) == (["r0", "r1"], 0)


@pytest.mark.parametrize("checker", ["m", "m:direct", "nli", IMPORTS[0]])
def test_judges_refuse_a_checker_without_rationales_before_any_call(tmp_path, serve, checker):
    server = serve(model())
    with pytest.raises(ConfigError, match="-c NAME:zero-shot"):
        found_in(tmp_path, [rows(1)[0] | {"a": 1}], ["m:zero-shot", checker], ["m"], m=table(server))
    assert not server.received


def test_a_function_is_screened_if_it_explains_and_pending_if_not(tmp_path, serve):
    (tmp_path / "mine.py").write_text(
        "from vcheck import Verdict\n"
        "def check(text):\n"
        "    return Verdict(score=1.0, text='Not there.') if 'No0' in text.answer else 1.0\n"
    )
    findings = found_in(tmp_path, rows(4), [f"{tmp_path}/mine.py:check"], ["m"], m=table(serve(model())))
    assert (ids(findings), findings.pending) == (["r0"], 1)


def test_a_checker_is_sent_only_its_own_data_sets(tmp_path, serve):
    server = serve(judge)
    answers = [row | {"dataset": name} for row, name in zip(rows(3), "aab", strict=True)]
    assert found_in(tmp_path, answers, ["m"], m=table(server, datasets=["b"])).unscored == 2
    assert len(server.received) == 1


def test_what_keeps_it_from_starting(tmp_path, serve):
    with pytest.raises(InputError, match="no label to audit"):
        found_in(tmp_path, [row | {"label": None} for row in rows(2)], ["length"])
    with pytest.raises(ConfigError, match="only baselines"):
        found_in(tmp_path, rows(2), top='default = ["length"]')
    with pytest.raises(ConfigError, match="one --judge for all"):
        found_in(tmp_path, rows(2), ["m:few-shot"], ["m", "m"], m=table(serve(model())))


def test_candidates_are_read_back_and_are_a_manifest(tmp_path):
    answers = [row | {"a": 1, "b": 0.2, "meta": {"ward": 3}} for row in rows(4)]
    written = found_in(tmp_path, answers, IMPORTS).candidates
    path = tmp_path / "candidates.jsonl"
    path.write_bytes(b"".join(map(candidate_line, written)))
    assert [(each.row.text, each.row.meta, each.dissents) for each in read_candidates(path)] == [
        (each.row.text, {"ward": 3}, each.dissents) for each in written
    ]
    scored = records_in(vcheck.score(path, "length", store=tmp_path / "store").files[0])
    assert {(r["id"], r["text_hash"], r["label"]) for r in scored} == {
        (each.row.id, each.row.text_hash, each.row.label) for each in written
    }
    first = records_in(path)[0]
    for wrong in (rows(1)[0], first | {"v": 2}, first | {"label": None}, first | {"dissents": [3]}):
        with pytest.raises(InputError, match=r"candidates\.jsonl, line 2"):
            read_candidates(write_manifest(path, [first, wrong]))


def test_the_command_writes_what_it_has_and_exits_1_when_a_checker_fails(tmp_path, vcheck):
    (tmp_path / "mine.py").write_text("def check(text):\n    return 1 / ('No2' not in text.answer)\n")
    done = vcheck("audit", "find", "-", "-c", "mine.py:check", stdin=jsonl(rows(4)))
    assert (done.returncode, [line["id"] for line in records_in(done.stdout)]) == (1, ["r0"])
    assert re.search(r"labelled +4\nscored by a checker +3\n", done.stderr)
    assert "1 row pending" in done.stderr
