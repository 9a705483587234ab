"""`vcheck score` as a process: kills, signals, pipes, a full disk, and what it leaves in the store."""

import asyncio
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
from collections import Counter

import pytest

from support import fake_openai
from support.runs import (
    assert_all_right,
    jsonl,
    number_in,
    records_in,
    rows,
    start,
    wait_until,
    write_config,
    write_manifest,
)
from support.server import after, reply

JUDGE = ("score", "a.jsonl", "-c", "judge")


@pytest.fixture
def judged(tmp_path, serve):
    """Set up a manifest and a judge; gives the server."""

    def set_up(count, handler=fake_openai.judge, **settings):
        server = serve(handler)
        write_manifest(tmp_path / "a.jsonl", rows(count))
        write_config(tmp_path, judge=fake_openai.table(server, **settings))
        return server

    return set_up


@pytest.fixture
def scores(tmp_path):
    return tmp_path / "vcheck-scores" / "a" / "judge.jsonl"


def test_five_kills_pay_twice_only_for_requests_in_flight(tmp_path, vcheck, judged, scores):
    server = judged(3000, after(0.002, fake_openai.judge), concurrency=16)
    for kill in range(1, 6):
        with start(tmp_path, *JUDGE) as process:
            wait_until(lambda: len(server.received) >= 400 * kill)  # noqa: B023
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert not scores.exists()
    assert vcheck(*JUDGE).returncode == 0
    assert_all_right(records_in(scores), 3000)
    assert len(server.received) <= 3000 + 5 * 16
    assert sorted(path.name for path in scores.parent.iterdir()) == ["judge.jsonl", "run.json"]


def test_a_relabelled_reordered_manifest_makes_no_call(tmp_path, vcheck, judged, scores):
    server = judged(50, usd_per_million_input=2.0, usd_per_million_output=10.0)
    first = {record["id"]: record for record in records_in(vcheck(*JUDGE).stdout)}
    changed = [
        row | {"label": 1 - row["label"], "sentences": [row["answer"]], "sentence_labels": [0], "group": "g"}
        for row in rows(50)
    ]
    random.Random(0).shuffle(changed)
    write_manifest(tmp_path / "a.jsonl", changed)
    write_config(tmp_path, judge=fake_openai.table(server, concurrency=3, requests_per_minute=1))
    result = vcheck(*JUDGE)
    assert len(server.received) == 50
    assert sorted(result.stdout.splitlines()) == sorted(scores.read_text().splitlines())
    for record in records_in(scores):
        before = first[record["id"]]
        assert record["cached"] and not before["cached"]
        assert record["label"] == 1 - before["label"]
        assert record["latency_ms"] == before["latency_ms"] > 0
        assert record["cost_usd"] == pytest.approx(0.00021)
    assert "Spent $0.00 in this run, $0.0105 in this store" in result.stderr


def test_ctrl_c_keeps_the_requests_in_flight(tmp_path, vcheck, judged, scores):
    server = judged(60, after(0.3, fake_openai.judge), concurrency=8)
    with start(tmp_path, *JUDGE) as process:
        wait_until(lambda: len(server.received) >= 12)
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert process.returncode == 130
    assert "Interrupted" in message and "Traceback" not in message
    assert not scores.exists()
    server.handler = fake_openai.judge
    assert vcheck(*JUDGE).returncode == 0
    assert len(server.received) == 60


def test_ctrl_c_ends_a_run_that_waits_on_a_hung_call_and_an_open_pipe(tmp_path, judged):
    server = judged(0, after(600, fake_openai.judge))
    with start(tmp_path, "score", "-c", "judge", stdin=subprocess.PIPE) as process:
        process.stdin.write(jsonl(rows(1)))
        process.stdin.flush()
        wait_until(lambda: server.received)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert "Traceback" not in process.stderr.read()


def test_ctrl_c_does_not_wait_for_a_stuck_function(tmp_path):
    (tmp_path / "mine.py").write_text("import time\ndef check(answer): open('began', 'w'), time.sleep(60)")
    with start(tmp_path, "score", "example:medical", "-c", "mine.py") as process:
        wait_until((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_a_fast_checker_streams_past_a_stuck_one_before_the_input_ends(tmp_path, judged):
    released = False

    async def stuck(request):
        while not released:
            await asyncio.sleep(0.01)
        return fake_openai.judge(request)

    judged(0, stuck)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with start(tmp_path, "score", "-", "-c", "judge", "-c", "length", **pipes) as process:
        for batch in range(6):
            process.stdin.write(jsonl(rows(100, batch * 100)))
            process.stdin.flush()
            assert {json.loads(process.stdout.readline())["checker"] for _ in range(100)} == {"length"}
        released = True
        process.stdin.close()
        assert_all_right(records_in(process.stdout.read()), 600)
    assert process.returncode == 0


def test_a_closed_pipe_stops_the_spending_and_loses_nothing(tmp_path, vcheck, judged):
    server = judged(600, after(0.03, fake_openai.judge), concurrency=4)
    with start(tmp_path, *JUDGE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        message = process.stderr.read()
    assert process.returncode == 1
    assert "closed its pipe" in message and "Traceback" not in message
    assert len(server.received) < 600
    server.handler = fake_openai.judge
    assert vcheck(*JUDGE).returncode == 0
    assert len(server.received) == 600


@pytest.mark.parametrize("room", [100_000, 600_000])
def test_a_full_disk_fails_clearly_and_keeps_what_there_was(tmp_path, vcheck, judged, scores, room):
    server = judged(5)
    vcheck(*JUDGE)
    before = scores.read_bytes()
    write_manifest(tmp_path / "a.jsonl", rows(1500))
    cap = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    with start(tmp_path, *JUDGE, preexec_fn=cap) as process:
        message = process.stderr.read()
    assert process.returncode == 1, message
    assert "free space" in message and "Traceback" not in message
    assert scores.read_bytes() == before
    assert vcheck(*JUDGE).returncode == 0
    assert_all_right(records_in(scores), 1500)
    assert len(server.received) <= 1500 + 16


def test_two_runs_share_a_store_but_not_a_scores_file(tmp_path, vcheck, judged, scores):
    server = judged(400, after(0.2, fake_openai.judge), concurrency=2)
    with start(tmp_path, *JUDGE) as first:
        wait_until(lambda: server.received)
        same = vcheck(*JUDGE)
        other = vcheck("score", "a.jsonl", "-c", "length")
        server.handler = fake_openai.judge
        first.communicate()
    assert (first.returncode, same.returncode, other.returncode) == (0, 2, 0)
    assert "another run is writing" in same.stderr
    assert_all_right(records_in(scores), 400)
    assert len(server.received) == 400
    assert set(json.loads((scores.parent / "run.json").read_text())["checkers"]) == {"judge", "length"}


@pytest.mark.slow
def test_a_killed_refresh_continues_and_the_next_starts_anew(tmp_path, vcheck, judged):
    server = judged(200, concurrency=2)
    vcheck(*JUDGE)
    server.handler = after(0.02, fake_openai.judge)
    with start(tmp_path, *JUDGE, "--refresh", "judge") as process:
        wait_until(lambda: len(server.received) >= 230)
        process.kill()
    server.handler = fake_openai.judge
    assert vcheck(*JUDGE, "--refresh", "judge").returncode == 0
    assert 400 <= (paid := len(server.received)) <= 402
    vcheck(*JUDGE)
    assert len(server.received) == paid
    vcheck(*JUDGE, "--refresh", "judge", "--limit", 10)
    vcheck(*JUDGE)
    assert len(server.received) == paid + 10


def test_errors_exit_1_and_only_they_are_tried_again(vcheck, judged, scores):
    server = judged(30, lambda request: reply(400) if number_in(request) == 7 else fake_openai.judge(request))
    result = vcheck(*JUDGE)
    assert result.returncode == 1
    assert "judge, 1 error: the service rejected the request, HTTP 400" in result.stderr
    assert [(r["id"], r["score"]) for r in records_in(scores) if r["status"] != "ok"] == [("r7", None)]
    server.handler = fake_openai.judge
    assert vcheck(*JUDGE).returncode == 0
    assert Counter(map(number_in, server.received)).most_common(2)[0] == (7, 2)
    assert len(server.received) == 31


def test_a_wrong_key_stops_its_checker_alone(vcheck, judged):
    server = judged(200, lambda _: reply(401), api_key_env="MY_KEY")
    alone = vcheck(*JUDGE, env={"MY_KEY": "wrong-key"})
    assert alone.returncode == 2
    assert "Check MY_KEY" in alone.stderr
    beside = vcheck(*JUDGE, "-c", "length", env={"MY_KEY": "wrong-key"})
    assert beside.returncode == 1
    outcomes = Counter((record["checker"], record["status"]) for record in records_in(beside.stdout))
    assert outcomes == {("judge", "error"): 200, ("length", "ok"): 200}
    assert len(server.received) == 2


def test_bad_rows_are_reported_and_the_rest_scored(tmp_path, vcheck):
    (tmp_path / "a.jsonl").write_text(jsonl(rows(1)) + '{"answer": \n' + jsonl(rows(1, 1)))
    result = vcheck("score", "a.jsonl", "-c", "length")
    assert result.returncode == 1
    assert "a.jsonl, line 2: this is not JSON" in result.stderr
    assert len(records_in(result.stdout)) == 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "name a manifest"),
        (("missing.jsonl", "-c", "length"), "cannot read missing.jsonl"),
        (("empty.jsonl", "-c", "length"), "holds no readable row"),
        (("a.jsonl", "-c", "lenght"), "Did you mean 'length'?"),
        (("a.jsonl", "-c", "jev"), "Set TYPESAFE_API_KEY"),
        (("a.jsonl", "-c", "length", "--refresh", "jev"), "not in this run"),
        (("a.jsonl", "-c", "length", "--store", "a.jsonl"), "cannot write to the store"),
        (("a.jsonl", "--config", "none.toml"), "cannot read none.toml"),
    ],
)
def test_a_run_that_cannot_start_exits_2(tmp_path, vcheck, args, message):
    write_manifest(tmp_path / "a.jsonl", rows(1))
    (tmp_path / "empty.jsonl").touch()
    result = vcheck("score", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_only_the_private_cache_holds_text(tmp_path, vcheck, judged):
    judged(3, lambda request: fake_openai.judge(request) | {"echo": request.data.decode()})
    result = vcheck(*JUDGE, env={"VCHECK_STORE": "elsewhere"})
    assert "Private answer" not in result.stdout + result.stderr
    holders = [
        p for p in (tmp_path / "elsewhere").rglob("*") if p.is_file() and b"Private answer" in p.read_bytes()
    ]
    assert [path.name for path in holders] == ["cache.sqlite"]
    assert holders[0].stat().st_mode & 0o777 == 0o600
    assert sqlite3.connect(holders[0]).execute("PRAGMA user_version").fetchone() == (2,)


def test_records_are_utf8_whatever_the_locale(vcheck):
    row = {"id": "é→日", "contexts": ["a"], "answer": "b", "ward": "Süd"}
    env = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = vcheck("score", "-c", "length", "--keep", "ward", stdin=jsonl([row]), env=env)
    (record,) = records_in(result.stdout)
    assert (record["id"], record["meta"], record["dataset"]) == ("é→日", {"ward": "Süd"}, "stdin")


def test_a_terminal_shows_progress_and_no_records(tmp_path, judged):
    judged(40, after(0.1, fake_openai.judge), concurrency=4)
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    shown = b""
    with start(tmp_path, *JUDGE, stdout=theirs, stderr=theirs, env=env), open(ours, "rb", 0) as screen:
        os.close(theirs)
        while b"Next:" not in shown:
            shown += screen.read(1 << 16)
    assert all(word in shown for word in (b"done", b"rate", b"left", b"cached", b"errors", b"spent", b"/40"))
    assert b"text_hash" not in shown


def test_help_loads_nothing_heavy():
    code = "import sys, vcheck.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "click" in loaded
    assert not {"rich", "anyio", "aiohttp", "numpy", "pandas", "msgspec"} & set(loaded)
