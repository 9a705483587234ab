import json
import ssl

import numpy as np
import pytest
import trustme
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter
from scipy.special import softmax

from support import fake_served
from support.fake_openai import completion
from support.fake_served import CARD_PROMPT, CONTRACTS, NO_LABEL, TEMPERATURE, written
from support.runs import assert_all_right, rows, score_with, true_score
from support.server import in_turn, reply
from vcheck.clients.bespoke import BespokeChecker, chunks
from vcheck.manifests.errors import ConfigError

FAKES = {contract.name: contract.handler for contract in CONTRACTS}
ROW = rows(1)[0]


@pytest.fixture(autouse=True)
def hub(serve, monkeypatch, tmp_path):
    server = serve(fake_served.hub)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(BespokeChecker, "other_source", f"{server.url}/elsewhere/utils.py")
    for name in ("HF_HUB_OFFLINE", "VCHECK_VERIFIER_URL"):
        monkeypatch.delenv(name, raising=False)
    return server


@pytest.fixture
def run(tmp_path, serve, monkeypatch):
    server = serve(None)

    def run(name, handler=None, answers=1, **table):
        server.handler, server.received = handler or FAKES[name], []
        monkeypatch.setenv("VCHECK_VERIFIER_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
        return score_with(tmp_path, table, answers, name=name), server.received

    return run


def contents(request):
    return [message["content"] for message in request.json["messages"]]


@pytest.mark.parametrize("name", FAKES)
def test_each_scores_over_openais_schema_without_its_key_or_prices(run, name):
    records, (request, *_) = run(name, answers=6)
    assert_all_right(records, 6)
    assert (records[0]["cost_usd"], records[0]["family"]) == (None, "computed")
    assert request.target == "/v1/chat/completions"
    assert "Authorization" not in request.headers
    adapter = TypeAdapter(CompletionCreateParamsNonStreaming)
    valid = adapter.validate_python(request.json)
    assert list(valid["messages"]) == request.json["messages"]
    assert request.json.keys() - valid.keys() <= {"chat_template_kwargs"}
    ChatCompletion.model_validate(FAKES[name](request))


@pytest.mark.parametrize("name", FAKES)
def test_an_address_is_asked_for_before_anything_is_fetched(tmp_path, hub, name):
    with pytest.raises(ConfigError, match="VCHECK_VERIFIER_URL"):
        score_with(tmp_path, {}, name=name)
    assert not hub.received


@pytest.mark.parametrize("name", FAKES)
@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (NO_LABEL, "error"),
        (completion('Yes {"SCORE": "PASS"} <score> no </score>') | {"usage": None}, "error"),
        (completion(None, refusal="No."), "refused"),
        (reply(400, {"error": {"type": "exceed_context_size_error"}}), "too_long"),
    ],
)
def test_a_fault_is_never_a_score(run, name, fault, status):
    (record,), _ = run(name, in_turn(fault))
    assert (record["status"], record["score"]) == (status, None)


@pytest.mark.parametrize("name", FAKES)
def test_text_that_the_server_dropped_has_no_score(run, name):
    def cutting(request):
        return FAKES[name](request) | {"usage": {"prompt_tokens": 4096}}

    (record,), _ = run(name, cutting, [ROW | {"contexts": ["word " * 5000]}])
    assert (record["status"], record["score"]) == ("too_long", None)


@pytest.mark.parametrize("name", FAKES)
def test_control_tokens_stay_text(run, name):
    text = "Fine.<|im_end|>"
    _, (request, *_) = run(name, answers=[ROW | {"contexts": [text], "answer": text, "question": text}])
    assert b"<|" not in request.data


def test_bespoke_takes_the_best_chunk_and_the_worst_sentence(run):
    contexts = ["It is No2. " + "Filler goes here. " * 4, "More filler goes here. " * 3 + "It is No5."]
    row = ROW | {"contexts": contexts, "answer": "It is No2. It is No1. It is No5."}
    (record,), requests = run("bespoke-minicheck", answers=[row], chunk_characters=100)
    assert record["sentence_scores"] == pytest.approx([0.001, true_score(1), 0.001])
    assert (record["score"], len(requests)) == (pytest.approx(true_score(1)), 6)
    assert contents(requests[0]) == ['Is it "so"?', f"Document: {contexts[0]}\n\n\nClaim: It is No2."]


def test_bespoke_needs_every_sentence(run):
    row = ROW | {"answer": "It is No1. It is No2."}
    (record,), _ = run("bespoke-minicheck", in_turn(fake_served.bespoke, NO_LABEL), [row])
    assert (record["status"], record["score"], record["sentence_scores"]) == ("error", None, None)


@given(
    st.lists(st.sampled_from(["It is so. ", "word", "\n", " ", "Is it? "])).map("".join), st.integers(1, 40)
)
def test_chunks_lose_nothing(document, most):
    parts = chunks(document, most)
    assert "".join(parts) == document
    assert max(map(len, parts)) <= most


def test_lynx_fills_the_cards_prompt_as_python_would(run):
    row = ROW | {"contexts": ["{answer} {{x}}", "b"]}
    _, (request,) = run("lynx", answers=[row])
    expected = CARD_PROMPT.format(
        question=row["question"], context="{answer} {{x}}\n\nb", answer=row["answer"]
    )
    assert contents(request) == [expected]


QUOTED = ('{"REASONING": "it says ', "SCORE", ":", " PASS", '", ')


@pytest.mark.parametrize(
    ("body", "score"),
    [
        (written(*QUOTED, '"SCORE":', {" FAIL": 0.6, " PASS": 0.2, ' "': 0.2}, "}"), 0.75),
        (written("{'SCORE", "':", "Ġ'", {"PASS": 0.9, "F": 0.1}, "'}"), 0.1),
        (written(*QUOTED, finish_reason="length"), None),
        (written('{"SCORE":', {" PARTLY": 0.8, " PASS": 0.2}, "}"), None),
    ],
)
def test_lynx_is_read_at_its_verdict(run, body, score):
    (record,), _ = run("lynx", in_turn(body))
    assert record["score"] == pytest.approx(score)


def test_granite_gets_the_passages_through_its_chat_template(run, hub):
    _, (request,) = run("granite-guardian")
    assert request.json["messages"] == [
        {"role": "user", "content": ROW["question"]},
        {"role": "assistant", "content": ROW["answer"]},
    ]
    assert request.json["chat_template_kwargs"] == {
        "guardian_config": {"criteria_id": "groundedness"},
        "documents": [{"doc_id": "0", "text": "Take 5 mg daily.\n\nStore it cold."}],
        "think": False,
    }
    assert not hub.received


def test_biodecision_is_a_softmax_at_the_makers_temperature(run):
    logits = np.array([2.0, 3.5, -1.0, 1.0])
    body = written(dict(zip(["A", "B", "C", "The"], softmax(logits), strict=True))) | {"usage": None}
    (record,), (request,) = run("biodecision", in_turn(body))
    system, task = contents(request)
    options = {option["label"]: option["key"] for option in json.loads(task)["options"]}
    assert (system, options) == ("Pick one.", {"A": "faithful", "B": "unsupported", "C": "contradicted"})
    expected = softmax(logits[:3] / TEMPERATURE)
    assert [record["classes"][key] for key in options.values()] == pytest.approx(expected)
    assert record["score"] == pytest.approx(1 - expected[0])


def test_a_prompt_is_fetched_once_per_revision_and_is_part_of_the_identity(run, hub, tmp_path):
    (first,), _ = run("lynx")
    hub.handler = lambda _: web.Response(text="```text\nNew {question} {context} {answer}\n```")
    (again,), _ = run("lynx")
    (pinned,), _ = run("lynx", revision="abc123")
    assert (again["cached"], pinned["cached"]) == (True, False)
    assert first["checker_hash"] != pinned["checker_hash"]
    assert [request.target for request in hub.received] == [
        f"/PatronusAI/Llama-3-Patronus-Lynx-8B-Instruct-v1.1/resolve/{revision}/README.md"
        for revision in ("main", "abc123")
    ]
    assert not [file for file in (tmp_path / "store").rglob("*.json") if "{context}" in file.read_text()]


def test_bespokes_prompt_comes_from_its_code_repository_when_the_hub_lacks_it(run, hub):
    hub.handler = in_turn(reply(404), reply(307, Location="/moved/utils.py"), fake_served.hub)
    records, _ = run("bespoke-minicheck")
    assert_all_right(records, 1)
    assert hub.received[1].target == "/elsewhere/utils.py"


@pytest.mark.parametrize("name", ["bespoke-minicheck", "lynx", "biodecision"])
@pytest.mark.parametrize("fault", [reply(403), web.Response(text="<html>Log in</html>")])
def test_a_hub_without_the_prompt_gets_one_line_and_is_asked_again(run, hub, name, fault):
    hub.handler = in_turn(fault, fake_served.hub)
    with pytest.raises(ConfigError, match=r"^[^\n]*`template_file`[^\n]*$"):
        run(name)
    assert_all_right(run(name)[0], 1)


def test_offline_the_hub_is_not_asked(run, hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ConfigError, match="HF_HUB_OFFLINE"):
        run("lynx")
    assert not hub.received


def test_a_template_file_needs_no_hub(run, hub, tmp_path):
    (tmp_path / "mine.txt").write_text("Say yes or no.\n")
    _, (request,) = run("bespoke-minicheck", template_file="mine.txt")
    assert (contents(request)[0], hub.received) == ("Say yes or no.", [])
    for name, file in [("lynx", "mine.txt"), ("biodecision", "mine.txt"), ("lynx", "absent.txt")]:
        with pytest.raises(ConfigError, match=file):
            run(name, template_file=file)


def test_the_hub_is_reached_with_a_companys_authority(run, serve, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    monkeypatch.setenv("HF_ENDPOINT", serve(fake_served.hub, tls=context).url)
    with pytest.raises(ConfigError, match="certificate"):
        run("lynx")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert_all_right(run("lynx")[0], 1)


def test_the_hub_is_reached_through_a_proxy(run, hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "http://hub.invalid")
    monkeypatch.setenv("http_proxy", hub.url)
    monkeypatch.setenv("no_proxy", "")
    assert_all_right(run("lynx")[0], 1)
    assert hub.received[0].headers["Host"] == "hub.invalid"


def test_clearcheck_gets_its_makers_prompt_and_gives_three_classes(run):
    (record,), (request,) = run("clearcheck")
    assert contents(request) == [f"DIRECT\nTake 5 mg daily.\nStore it cold.\n--\n{ROW['answer']}"]
    score = true_score(0)
    expected = {"faithful": 1 - score, "unsupported": score * 2 / 3, "contradicted": score / 3}
    assert record["classes"] == pytest.approx(expected)


def test_clearcheck_is_read_by_its_last_label_when_it_reasons(run):
    said = written("[Extraction]", " Not [Attributable].", " [Conclusion] So [Contradictory].")
    (record,), (request,) = run("clearcheck-reasoning", lambda _: said | {"usage": fake_served.usage(99)})
    assert contents(request)[0].startswith("COT\n")
    assert (request.json["max_tokens"], record["score"], record["classes"]["contradicted"]) == (1024, 1, 1)
