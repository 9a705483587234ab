import json

import anyio
import pytest

import vcheck
from support.fake_openai import judge, table
from support.runs import number_in, records_in, rows, true_score, write_config
from support.server import reply
from vcheck.scoring import Scoring
from vcheck.workbench import Workbench

COUNT = 200
BAND, THRESHOLD = (0.305, 0.705), 0.505
ESCALATED = [n for n in range(COUNT) if BAND[0] <= true_score(n) < BAND[1]]
PRICES = {"usd_per_million_input": 1, "usd_per_million_output": 0}


@pytest.fixture
def cascade(tmp_path, serve, monkeypatch):
    """The two servers of plan.json, and a way to score."""
    monkeypatch.chdir(tmp_path)
    cheap, dear = serve(judge), serve(judge)
    write_config(tmp_path, cheap=table(cheap, **PRICES), dear=table(dear, **PRICES))
    save(members=[{"checker": "cheap"}, {"checker": "dear"}], band=BAND)
    return cheap, dear


def save(name="plan.json", **fields):
    with open(name, "w") as file:
        json.dump({"v": 1, "type": "plan", "threshold": THRESHOLD, **fields}, file)


def by_number(run, file=0):
    return {int(record["id"][1:]): record for record in records_in(run.files[file])}


def test_the_expensive_stage_is_called_only_for_escalated_answers(cascade):
    cheap, dear = cascade
    run = vcheck.score(rows(COUNT), "plan.json")
    assert (len(cheap.received), sorted(map(number_in, dear.received))) == (COUNT, ESCALATED)
    for number, record in by_number(run).items():
        stage = 1 + (number in ESCALATED)
        assert (record["score"], record["details"]) == (true_score(number) >= THRESHOLD, {"stage": stage})
        assert record["cost_usd"] == pytest.approx(stage * 1e-4)
    assert run.spent_usd == pytest.approx((COUNT + len(ESCALATED)) * 1e-4)
    again = vcheck.score(rows(COUNT), "plan.json")
    assert again.spent_usd == 0 and all(record["cached"] for record in by_number(again).values())


def test_a_member_that_is_also_named_is_paid_for_once(cascade):
    cheap, dear = cascade
    save("other.json", members=[{"checker": "dear"}])
    run = vcheck.score(rows(COUNT), ["dear", "plan.json", "other.json", "cheap"], repeat=2)
    assert (len(cheap.received), len(dear.received)) == (2 * COUNT, 2 * COUNT)
    assert run.spent_usd == pytest.approx(4 * COUNT * 1e-4)
    assert [len(records_in(file)) for file in run.files] == [2 * COUNT] * 4
    assert by_number(run)[5]["score"] == pytest.approx(true_score(5))


def test_a_failed_stage_is_no_score_and_a_rerun_mends_it(cascade):
    cheap, dear = cascade
    cheap.handler = lambda request: reply(400) if number_in(request) == 3 else judge(request)
    dear.handler = lambda _: reply(401)
    run = vcheck.score(rows(COUNT), "plan.json")
    failed = {number: record for number, record in by_number(run).items() if record["score"] is None}
    assert set(failed) == {3, *ESCALATED} and run.unfinished == len(failed)
    assert failed[3]["error"].startswith("cheap: ")
    cheap.handler = dear.handler = judge
    assert vcheck.score(rows(COUNT), "plan.json").complete
    assert len(cheap.received) == COUNT + 1


def test_its_identity_follows_its_members_and_a_change_is_pointed_out(cascade, tmp_path, caplog):
    cheap, _ = cascade
    made_from = by_number(vcheck.score(rows(2), "cheap"))[0]["checker_hash"]
    save(members=[{"checker": "cheap", "checker_hash": made_from}])
    before = by_number(vcheck.score(rows(2), "plan.json"))[0]["checker_hash"]
    assert "another cheap" not in caplog.text
    write_config(tmp_path, cheap=table(cheap, model="newer"))
    assert by_number(vcheck.score(rows(2), "plan.json"))[0]["checker_hash"] != before
    assert "another cheap" in caplog.text


def test_refresh_reaches_the_members_and_a_dry_run_counts_them(cascade):
    cheap, dear = cascade
    forecasts = Scoring(manifests=rows(9), checkers=["plan.json"]).dry_run()
    assert [(each.checker, each.calls) for each in forecasts] == [("cheap", 9), ("dear", 9)]
    vcheck.score(rows(9), "plan.json")
    vcheck.score(rows(9), "plan.json", refresh="dear")
    escalated = sum(number < 9 for number in ESCALATED)
    assert (len(cheap.received), len(dear.received)) == (9, 2 * escalated)
    vcheck.score(rows(9), "plan.json", refresh="plan.json")
    assert len(cheap.received) == 18


def test_one_saved_checker_can_be_a_member_of_another_and_serves_the_studies(cascade, tmp_path):
    (tmp_path / "saved").mkdir()
    (tmp_path / "plan.json").rename(tmp_path / "saved" / "inner.json")
    save("saved/outer.json", members=[{"checker": "inner.json"}])
    answers = [vcheck.Answer(contexts=("a",), answer=row["answer"]) for row in rows(20)]

    async def work(bench):
        return await (await bench.checker("saved/outer.json")).ask(answers)

    verdicts = anyio.run(Workbench().run, work)
    assert [verdict.score for verdict in verdicts] == [true_score(n) >= THRESHOLD for n in range(20)]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"v": 2}, "newer vcheck"),
        ({"members": [{"checker": "plan.json"}]}, "member of itself"),
        ({"members": [{"checker": "chep"}]}, "Did you mean 'cheap'"),
        ({"members": []}, "not a saved checker"),
        ({"members": [{"checker": "cheap"}], "treshold": 1}, "treshold"),
    ],
)
def test_a_bad_file_is_refused(cascade, fields, complaint):
    save(**fields)
    with pytest.raises(vcheck.VcheckError, match=complaint):
        vcheck.score(rows(1), "plan.json")
