import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vcheck
from support.fake_jev import choice, decisions
from support.flagging import SOURCES, Literal, row
from support.runs import write_config
from support.server import reply
from vcheck.decisions import flagging

MIXED = "Grass is green. Snow is warm. Milk is white."


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def claims(answer, checker=None, contexts=SOURCES, **options):
    return vcheck.flag(row(answer, contexts), checker or Literal(), **options).answers[0].claims


def statuses(*args, **options):
    return [claim.status for claim in claims(*args, **options)]


@pytest.mark.parametrize("by_sentence", [False, True])
def test_three_classes_name_the_fault_and_two_do_not(by_sentence):
    assert statuses(MIXED, Literal(True, by_sentence)) == ["supported", "contradicted", "unaddressed"]
    assert statuses(MIXED, Literal(False, by_sentence)) == ["supported", "unsupported", "unsupported"]


def test_the_threshold_is_the_users():
    assert statuses(MIXED, threshold=0.93) == ["supported", "contradicted", "supported"]


@pytest.mark.parametrize("by_sentence", [False, True])
@pytest.mark.parametrize(
    ("answer", "status", "source"),
    [
        ("Grass is green [2].", "supported", 1),
        ("Grass is green [1].", "unaddressed", None),
        ("Grass is green [1][2].", "supported", 1),
        ("Grass and coal are green+black [2, 3].", "supported", 1),
        ("The sky is blue [1].", "supported", 0),
        ("The sky is blue [1][3].", "contradicted", 2),
        ("The sky is blue [1-3].", "contradicted", 2),
    ],
)
def test_a_claim_goes_by_the_sources_it_cites(answer, status, source, by_sentence):
    [claim] = claims(answer, Literal(by_sentence=by_sentence))
    assert (claim.status, claim.evidence and claim.evidence.source) == (status, source)


def test_a_missing_or_empty_source_is_caught_without_a_call():
    checker = Literal()
    missing, empty = claims("Grass is green [3]. Coal is black [2].", checker, contexts=[SOURCES[1], " "])
    assert (missing.status, missing.score, missing.bad_citations) == ("unaddressed", None, ("[3]",))
    assert (empty.status, empty.reason) == ("unaddressed", "the source it cites is empty")
    assert not checker.asked


def test_a_supported_claim_is_still_flagged_for_a_source_that_does_not_exist():
    flags = vcheck.flag(row("Grass is green [2][9]."), Literal())
    assert (flags.answers[0].status, flags.flagged, flags.bad_citations) == ("supported", 1, 1)


def test_a_failed_call_is_unverified_until_a_rerun():
    down = Literal(fails=lambda answer: answer.answer == "Snow is warm." and "error")
    flags = vcheck.flag(row("Grass is green. Snow is warm."), down)
    [answer] = flags.answers
    assert [(claim.status, claim.score is None) for claim in answer.claims] == [
        ("supported", False),
        ("unverified", True),
    ]
    assert (answer.status, flags.flagged, flags.to_review, flags.complete) == ("unverified", 0, 1, False)
    mended = Literal()
    assert statuses(answer.answer, mended) == ["supported", "contradicted"]
    assert [asked.answer for asked in mended.asked] == ["Snow is warm."]


def test_a_failure_on_one_cited_source_counts_neither_way():
    down = Literal(fails=lambda answer: answer.contexts == (SOURCES[2],) and "error")
    assert statuses("The sky is blue [1][3]. Milk is white [1][3].", down) == ["supported", "unaddressed"]


def test_what_is_too_long_together_is_asked_in_parts():
    short = Literal(fails=lambda answer: len(answer.answer) > 20 and "too_long")
    assert statuses(MIXED, short) == ["supported", "contradicted", "unaddressed"]
    narrow = Literal(three_way=False, fails=lambda answer: len(answer.contexts) > 1 and "too_long")
    assert statuses("Grass is green [1][2]. Milk is white [1][2].", narrow) == ["supported", "unverified"]


@pytest.mark.parametrize(
    ("options", "answer", "further_calls"),
    [
        ({}, "Grass is green. Coal is black.", 0),
        ({}, "Snow is warm.", 0),
        ({}, MIXED, 3),
        ({"by_sentence": True}, "Grass is green. Snow is warm.", 0),
        ({"by_sentence": True}, MIXED, 2),
        ({"by_sentence": True, "three_way": False}, MIXED, 0),
    ],
)
def test_cached_verdicts_save_calls_and_change_nothing(options, answer, further_calls):
    checker = Literal(**options)
    vcheck.score([row(answer)], checker)
    after_scoring = vcheck.flag(row(answer), checker)
    assert len(checker.asked) == 1 + further_calls
    assert vcheck.flag(row(answer), checker) == after_scoring
    assert len(checker.asked) == 1 + further_calls
    assert vcheck.flag(row(answer), checker, store="fresh") == after_scoring


def test_a_checker_that_averages_cannot_hide_one_bad_claim():
    def share(answer):
        return answer.answer.count("white") / answer.answer.count(".")

    assert statuses("Grass is green. " * 9 + "Milk is white.", share) == ["supported"] * 9 + ["unsupported"]


def test_a_lone_claim_is_told_its_antecedent_but_not_its_citations():
    checker = Literal()
    vcheck.flag(row("Grass is a plant [1]. It is green [2].", question="Why?"), checker)
    assert checker.asked[1] == vcheck.Answer(
        answer="It is green.",
        contexts=(SOURCES[1],),
        question="Why?\n\nThe answer has already said: Grass is a plant.",
    )


def test_the_worst_come_first_in_any_order_and_all_are_counted(monkeypatch):
    monkeypatch.setattr(flagging, "BLOCK", 2)
    rows = [
        row("Grass is green [8].", id="miscited"),
        row("Snow is warm.", id="denied"),
        row("Milk is white.", id="invented"),
        row("Grass is green.", [], id="bare"),
        row("Grass is green.", id="fine"),
        row("I don't know.", id="refusal"),
    ]
    flags = vcheck.flag(rows[::-1], Literal())
    assert [answer.id for answer in flags.answers] == [each["id"] for each in rows]
    assert [answer.status for answer in flags.answers[3:]] == ["no_context", "supported", "no_claims"]
    assert str(flags).splitlines() == [
        "literal flagged 4 of 6 answers.",
        "Claims: 1 contradicted, 3 unaddressed, 1 supported.",
        "1 claim cited a source that does not exist.",
        "1 answer had no context to check against.",
    ]
    top = vcheck.flag(rows, Literal(), top=2)
    assert (top.answers, str(top)) == (flags.answers[:2], str(flags))


def test_rows_are_read_a_block_at_a_time(monkeypatch):
    monkeypatch.setattr(flagging, "BLOCK", 4)
    checker, ahead = Literal(), []

    def rows():
        for number in range(20):
            ahead.append(number - len(checker.asked))
            yield row(f"Lawn {number} is green.")

    assert vcheck.flag(rows(), checker, top=1).rows == 20
    assert max(ahead) == 3


def test_a_saved_plan_flags_at_its_own_threshold(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def check(answer):\n    return 0.3 if 'warm' in answer.answer else 0.1\n"
    )
    plan = {"type": "plan", "members": [{"checker": "mine.py:check"}], "threshold": 0.2}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert statuses(MIXED, "plan.json") == ["supported", "unsupported", "supported"]


def test_the_configured_default_is_used_and_keeps_to_its_data_sets(tmp_path):
    (tmp_path / "mine.py").write_text("def check(answer):\n    return 1\n")
    (tmp_path / "vcheck.toml").write_text(
        'default = ["length", "mine.py:check"]\n[checkers.novel-words]\ndatasets = ["other"]\n'
    )
    assert vcheck.flag(row(MIXED)).checker == "mine.py:check"
    assert statuses(MIXED, "novel-words") == ["unverified"] * 3


def test_labels_play_no_part():
    assert vcheck.flag(row(MIXED, label="perhaps"), Literal()).complete


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0}, "above 0"),
        ({"threshold": float("nan")}, "above 0"),
        ({"top": 0}, "top must be at least 1"),
        ({"checker": "import:faithfulness"}, "imported score"),
        ({"html": "answers.jsonl"}, "would replace answers.jsonl"),
    ],
)
def test_bad_arguments(options, message, tmp_path):
    (tmp_path / "answers.jsonl").write_text("{}")
    with pytest.raises(vcheck.VcheckError, match=message):
        vcheck.flag(row(MIXED), **{"checker": Literal(), **options})


PIECES = [
    "Snow is warm. ",
    "[1]",
    " [2-9]",
    "\r\n",
    "\n- ",
    "👩‍⚕️ ",
    "雪は白い。",
    "e\u0301",
    "İß ",
    "\u202e",
    "`",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=12).map("".join)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=3)), min_size=5, max_size=10))
def test_offsets_are_right_for_any_text(texts):
    rows = [
        row(f"{answer} Snow is warm.", contexts, id=f"r{at}") for at, (answer, contexts) in enumerate(texts)
    ]
    lines = {line["id"]: line for line in vcheck.flag(rows, "novel-words").to_dict()["answers"]}
    assert any(line["claims"] for line in lines.values())
    for given_row in rows:
        line, end = lines[given_row["id"]], 0
        assert line["answer"] == given_row["answer"]
        for claim in line["claims"]:
            assert end <= claim["start"] < (end := claim["end"])
            assert given_row["answer"][claim["start"] : end] == claim["text"]
            if quote := claim["evidence"]:
                assert given_row["contexts"][quote["source"]][quote["start"] : quote["end"]] == quote["text"]


@pytest.mark.slow
def test_the_real_nli():
    contexts = [
        "The adult dose of adrenaline is 0.5 mg. It is injected into the thigh.",
        "Antihistamines relieve itching.",
    ]
    answer = (
        "Adrenaline is injected into the thigh [1]. Antihistamines do not relieve itching [2]. "
        "A Danish trial of 900 patients showed faster recovery. Antihistamines relieve itching [1]."
    )
    found = claims(answer, "nli", contexts)
    assert [claim.status for claim in found[:3]] == ["supported", "contradicted", "unaddressed"]
    assert found[3].flagged
    assert found[0].evidence.text == "It is injected into the thigh."


def test_a_paid_checker_is_asked_once_and_a_failed_claim_is_mended_by_a_rerun(tmp_path, serve, monkeypatch):
    down = {"Milk is white."}

    def jev(request):
        said = request.json["state"]["response"]
        if said in down:
            return reply(400)
        found = "contradicted" if "warm" in said else "unsupported" if "Milk" in said else "faithful"
        odds = dict.fromkeys(("faithful", "unsupported", "contradicted"), 0.05) | {found: 0.9}
        return decisions(**dict.fromkeys(request.json["questions"], choice(**odds)))

    server = serve(jev)
    monkeypatch.setenv("TYPESAFE_API_KEY", "not-a-real-key")
    write_config(tmp_path, jev={"base_url": server.url})
    assert statuses(MIXED, "jev", budget=0) == ["unverified"] * 3 and not server.received
    assert statuses(MIXED, "jev") == ["supported", "contradicted", "unverified"]
    down.clear()
    for _ in range(2):
        assert statuses(MIXED, "jev") == ["supported", "contradicted", "unaddressed"]
        assert len(server.received) == 5
