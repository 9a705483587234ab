from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vcheck
from support.fake_openai import completion, table
from support.runs import rows, score_with, write_config
from support.scripted import inside, scripted
from vcheck.catalogue import Catalogue
from vcheck.clients.reasoning import LABELS, class_named, reply, worked_examples
from vcheck.config import load_config
from vcheck.manifests.checker import CLASSES, Answer
from vcheck.manifests.errors import ConfigError

OWN_EXAMPLE = """
[[examples]]
contexts = ["Take 5 mg daily.", "Store it cold."]
answer = "private answer no1"
verdict = "contradicted"
reasoning = "Conclusion: mine."
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("So: [Attributable]", "faithful"),
        ("It looked [Attributable], but [not attributable].", "unsupported"),
        ("**[CONTRADICTORY!]**\n", "contradicted"),
        ("[Attributable] as passage [2] shows", None),
        ("[Partly attributable]", None),
        ("[Attributable or Not Attributable]", None),
        ("Attributable", None),
    ],
)
def test_only_an_exact_label_in_the_last_brackets_counts(text, expected):
    assert class_named(text) == expected


@given(st.sampled_from(CLASSES), st.text())
def test_what_a_judge_should_write_is_read_back(verdict, reasoning):
    assert class_named(reply(verdict, reasoning)) == verdict


@pytest.mark.parametrize(("read", "turns"), [("direct", 2), ("zero-shot", 2), ("few-shot", 20)])
def test_each_reading_scores_three_ways_and_keeps_the_rationale_private(tmp_path, serve, read, turns):
    def write(system, prompt):
        return reply(CLASSES[int(inside("answer", prompt)[0][-2])], "A private thought.")

    server = serve(scripted(write))
    records = score_with(tmp_path, table(server, read=read), 3)
    assert [record["score"] for record in records] == [0, 1, 1]
    assert [max(record["classes"], key=record["classes"].get) for record in records] == list(CLASSES)
    assert "thought" not in str(records)
    sent = server.received[0].json
    assert len(sent["messages"]) == turns
    assert not {"logprobs", "response_format"} & sent.keys()


@pytest.mark.parametrize(
    "said", [completion("I cannot tell."), completion("Maybe [Attributable], yet", finish_reason="length")]
)
def test_a_reply_without_a_verdict_is_no_score(tmp_path, serve, said):
    (record,) = score_with(tmp_path, table(serve(lambda _: said), read="zero-shot"))
    assert (record["status"], record["score"]) == ("error", None)


def test_there_are_three_examples_of_each_label():
    assert Counter(example.verdict for example in worked_examples(None)) == dict.fromkeys(LABELS, 3)


def test_own_examples_replace_them_and_are_never_scored(tmp_path, serve):
    (tmp_path / "mine.toml").write_text(OWN_EXAMPLE)
    server = serve(scripted(lambda system, prompt: "[Attributable]"))
    answers = [{**row, "question": ""} for row in rows(2)]
    first, second = score_with(tmp_path, table(server, read="few-shot", examples_file="mine.toml"), answers)
    assert (first["score"], second["status"], len(server.received)) == (0, "error", 1)
    assert server.received[0].json["messages"][2]["content"] == "Conclusion: mine.\n[Contradictory]"


@pytest.mark.parametrize(
    ("text", "settings", "complaint"),
    [
        (OWN_EXAMPLE.replace("contradicted", "wrong"), {}, r"examples\[0\].verdict"),
        ("version = 2", {}, "newer vcheck"),
        ("examples = []", {}, "has no example"),
        ("answer = no quotes", {}, "line 1"),
        (OWN_EXAMPLE, {"read": "written"}, "goes with"),
        (OWN_EXAMPLE, {"wording": "plain"}, "wording of its own"),
    ],
)
def test_slips_are_named(tmp_path, serve, text, settings, complaint):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        score_with(
            tmp_path, table(serve(None), **{"read": "few-shot", "examples_file": "mine.toml", **settings})
        )


@pytest.mark.parametrize("name", ["qwen", "haiku", "gemini-2.5-flash", "gpt-6-luna", "ollama/qwen3:8b"])
def test_a_suffix_gives_any_chat_checker_the_reading(tmp_path, name):
    checker = Catalogue(*load_config(write_config(tmp_path))).build(f"{name}:few-shot")
    checker.plan()
    (request,) = checker.requests(Answer(contexts=("a",), answer="b"))
    assert str(request.payload).count("[Contradictory]") == 4
    assert request.max_output_tokens >= 1024
    assert checker.identity["model"].endswith(("2507", "5-5", "flash", "luna", "qwen3:8b"))


def test_the_suffix_is_refused_where_it_means_nothing(tmp_path):
    with pytest.raises(ConfigError, match="only a chat"):
        vcheck.score(rows(1), "length:few-shot", store=tmp_path)
