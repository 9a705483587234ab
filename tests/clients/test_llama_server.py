import json
import math
from http.client import HTTPConnection

import pytest

from support.fake_openai import table
from support.llama import llama_server
from support.runs import score_with

pytestmark = pytest.mark.slow

ROW = {
    "id": "a",
    "question": "What colour is the tablet?",
    "contexts": ["The tablet is white."],
    "answer": "It is white.",
}


@pytest.fixture(scope="module")
def llama():
    with llama_server(context_tokens=512) as server:
        yield server


def ask(llama, payload):
    connection = HTTPConnection(llama.url.removeprefix("http://"))
    connection.request("POST", "/v1/chat/completions", json.dumps(payload))
    body = json.load(connection.getresponse())
    connection.close()
    return body


def score_and_reply(folder, serve, llama, **settings):
    """A record, and the real server's reply that it came from."""
    replies = []

    def relay(request):
        replies.append(ask(llama, request.json))
        return replies[-1]

    (record,) = score_with(folder, table(serve(relay), **settings), [ROW])
    return record, replies[-1]["choices"][0]


def test_the_converted_model_is_sane(llama):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    reply = ask(llama, {"messages": messages, "max_tokens": 12, "temperature": 0})
    assert "Paris" in reply["choices"][0]["message"]["content"]


@pytest.mark.parametrize("read", ["logprobs", "written"])
def test_both_readings_answer_and_an_overlong_prompt_is_too_long(tmp_path, llama, read):
    overlong = ROW | {"id": "b", "contexts": ["The tablet is white. " * 200]}
    short, long = score_with(tmp_path, table(llama, read=read), [ROW, overlong])
    assert short["status"] == "ok" and 0 <= short["score"] <= 1 and short["input_tokens"] > 100, short
    assert (long["status"], long["score"]) == ("too_long", None)


def test_the_score_is_that_of_the_servers_own_probabilities(tmp_path, serve, llama):
    record, choice = score_and_reply(tmp_path, serve, llama)
    top = choice["logprobs"]["content"][0]["top_logprobs"]
    yes, no = (
        sum(math.exp(each["logprob"]) for each in top if each["token"].strip().lower() == word)
        for word in ("yes", "no")
    )
    assert yes > 0 and no > 0
    assert record["score"] == pytest.approx(no / (yes + no), abs=1e-6)


def test_the_few_shot_judge_gives_a_label_or_an_honest_error(tmp_path, serve):
    with llama_server(context_tokens=4096) as roomy:
        record, choice = score_and_reply(tmp_path, serve, roomy, read="few-shot", max_output_tokens=120)
    text = choice["message"]["content"]
    assert text.startswith("Extraction:")
    expected = {"[Attributable]": 0, "[Not Attributable]": 1, "[Contradictory]": 1}
    assert record["score"] == expected[text.strip().splitlines()[-1]]
