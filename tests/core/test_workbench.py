import anyio
import pytest

from support.fake_openai import completion, judge, table
from support.runs import rows, score_with, true_score, write_config
from support.scripted import scripted
from support.server import reply
from vcheck import Answer
from vcheck.clients.tasks import Task, first_object
from vcheck.manifests.errors import CheckerStopped, ConfigError
from vcheck.workbench import Workbench

SHOUT = Task(name="shouting", system="Shout.", max_output_tokens=50)


def on_bench(folder, server, work, settings=None, **options):
    config = write_config(folder, judge=table(server, **settings or {}))
    bench = Workbench(config=config, store=folder / "store", **options)
    return anyio.run(bench.run, work), bench


def completing(prompts, task=SHOUT):
    async def work(bench):
        return await (await bench.model("judge", task)).complete(prompts)

    return work


def test_replies_come_in_order_and_each_prompt_is_paid_for_once(tmp_path, serve):
    server = serve(scripted(lambda system, prompt: f"<think>hm</think> {prompt.upper()}"))
    prompts = [f"line {number % 300}" for number in range(600)]
    for _ in range(2):
        replies, _ = on_bench(tmp_path, server, completing(prompts))
        assert [each.text for each in replies] == [prompt.upper() for prompt in prompts]
        assert len(server.received) == 300


def test_other_instructions_are_not_served_from_the_cache(tmp_path, serve):
    server = serve(scripted(lambda system, prompt: system))
    on_bench(tmp_path, server, completing(["a"]))
    whisper = Task(name="shouting", system="Whisper.", max_output_tokens=50)
    assert on_bench(tmp_path, server, completing(["a"], whisper))[0][0].text == "Whisper."


def test_a_desk_shares_its_cache_with_score(tmp_path, serve):
    server = serve(judge)
    score_with(tmp_path, table(server), 4)

    async def work(bench):
        texts = [
            Answer(question=row["question"], contexts=tuple(row["contexts"]), answer=row["answer"])
            for row in rows(6)
        ]
        return await (await bench.checker("judge")).ask(texts)

    verdicts, _ = on_bench(tmp_path, server, work)
    assert [verdict.score for verdict in verdicts] == pytest.approx([true_score(n) for n in range(6)])
    assert len(server.received) == 6


def test_a_reply_of_no_use_is_an_error_and_is_not_kept(tmp_path, serve):
    task = Task(name="json", system="JSON.", max_output_tokens=50, parse=first_object)
    server = serve(scripted(lambda system, prompt: "Sorry."))
    (failed,), bench = on_bench(tmp_path, server, completing(["a"], task))
    assert (failed.status, failed.text, bench.unfinished) == ("error", None, 1)
    server.handler = scripted(lambda system, prompt: "Here: {}")
    assert on_bench(tmp_path, server, completing(["a"], task))[0][0].text == "Here: {}"


def test_a_reply_that_was_cut_off_says_so(tmp_path, serve):
    server = serve(lambda _: completion("It was the", finish_reason="length"))
    assert on_bench(tmp_path, server, completing(["a"]))[0][0].details == {"cut_off": True}


def test_the_budget_holds_for_tasks(tmp_path, serve):
    server = serve(scripted(lambda system, prompt: "Yes."))
    prices = {"usd_per_million_input": 100, "usd_per_million_output": 100}
    replies, bench = on_bench(tmp_path, server, completing(list(map(str, range(90)))), prices, budget=0.5)
    assert bench.spent_usd == pytest.approx(0.0101 * len(server.received))
    assert 0.4 < bench.spent_usd <= 0.5
    assert sum(each.status == "skipped" for each in replies) == 90 - len(server.received) == bench.unfinished


def test_a_wrong_key_ends_the_work(tmp_path, serve):
    with pytest.raises(CheckerStopped):
        on_bench(tmp_path, serve(lambda _: reply(401)), completing(["a", "b"]))


def test_only_a_chat_model_can_write(tmp_path, serve):
    with pytest.raises(ConfigError, match="'length' cannot write"):
        on_bench(tmp_path, serve(judge), lambda bench: bench.model("length", SHOUT))
