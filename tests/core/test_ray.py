"""The Ray engine, on a real cluster of two nodes on loopback."""

import importlib.util
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import vcheck as api
from support import fake_openai
from support.ray_nodes import Cluster
from support.runs import (
    assert_all_right,
    records_in,
    rows,
    start,
    true_score,
    wait_until,
    write_config,
    write_manifest,
)
from support.tiny_models import tiny_deberta
from vcheck.manifests.errors import ConfigError

FUNCTION = """
import os, pathlib, re, time

def check(answer):
    number = int(re.search(r"No(\\d+)", answer.answer)[1])
    print("chatter")
    with open({log!r}, "a") as log:
        log.write(f"{{os.environ.get('NODE_NAME')}} {{os.getpid()}} {{number}}\\n")
    {extra}
    return (number * 37 % 98 + 1) / 100
"""
RAY = ("--engine", "ray")
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("ray")
    with Cluster() as cluster:
        cluster.env["VCHECK_MODELS"] = str(tmp_path_factory.mktemp("models"))
        cluster.add("head")
        cluster.add("second")
        yield cluster


def write_function(folder, extra="pass"):
    """Returns a function that lists its calls so far: node, process and answer."""
    log = folder / "calls"
    log.touch()
    (folder / "mine.py").write_text(FUNCTION.format(log=str(log), extra=extra))
    return lambda: [line.split() for line in log.read_text().split("\n")[:-1]]


def cached_verdicts(folder):
    with closing(sqlite3.connect(folder / "vcheck-scores" / "cache.sqlite")) as cache:
        return cache.execute("SELECT COUNT(*) FROM verdicts").fetchone()[0]


def by_checker(text, name):
    return sorted((r for r in records_in(text) if r["checker"] == name), key=lambda record: record["id"])


def test_without_ray_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert importlib.util.find_spec("ray") is None
    with pytest.raises(ConfigError, match=r"\[ray\]"):
        api.score(rows(1), "length", engine="ray", store=tmp_path)


@slow
def test_the_scores_are_the_local_engines_and_its_cache_serves(cluster, tmp_path, vcheck):
    write_config(tmp_path, tiny={"type": "nli", "model": tiny_deberta(tmp_path / "tiny").name})
    write_manifest(tmp_path / "a.jsonl", rows(60))
    write_function(tmp_path, "assert number != 7, answer.answer")
    command = ("score", "a.jsonl", "-c", "tiny", "-c", "mine.py", "-c", "length", "--device", "cpu")
    local = vcheck(*command, "--store", "local", env=cluster.env)
    spread = vcheck(*command, *RAY, env=cluster.env)
    assert "tiny runs on Ray's CPUs, in 2 actors" in spread.stderr and spread.returncode == 1
    for name in ("tiny", "mine.py:check", "length"):
        here, there = (
            [record | {"latency_ms": 0} for record in by_checker(run.stdout, name)] for run in (local, spread)
        )
        assert here == there and len(here) == 60
    assert len({record["score"] for record in by_checker(spread.stdout, "tiny")}) > 30
    assert "Private" not in spread.stdout and "raised AssertionError at mine.py" in spread.stderr
    again = vcheck(*command, env=cluster.env)
    assert sum(not record["cached"] for record in records_in(again.stdout)) == 1


@slow
def test_a_killed_actor_or_node_loses_nothing(cluster, tmp_path):
    third = cluster.add("third")
    calls = write_function(tmp_path, f"time.sleep(0 if os.path.exists({str(tmp_path / 'go')!r}) else 0.1)")
    write_manifest(tmp_path / "a.jsonl", rows(2000))
    with start(tmp_path, "score", "a.jsonl", "-c", "mine.py", *RAY, env=os.environ | cluster.env) as run:
        wait_until(lambda: {node for node, *_ in calls()} == {"head", "second", "third"})
        wait_until(lambda: cached_verdicts(tmp_path))
        victim = next(process for node, process, _ in calls() if node == "second")
        os.kill(int(victim), signal.SIGKILL)
        third.kill()
        wait_until(lambda: any(node == "second" and process != victim for node, process, _ in calls()))
        (tmp_path / "go").touch()
        assert "Its answers go to another" in run.communicate()[1]
    assert run.returncode == 0
    assert_all_right(records_in(tmp_path / "vcheck-scores" / "a" / "mine.py%3Acheck.jsonl"), 2000)
    assert 2000 < len(calls()) < 2100


@slow
def test_an_answer_that_kills_its_actor_is_the_only_error(cluster, tmp_path, vcheck):
    calls = write_function(tmp_path, "number == 20 and os._exit(1)")
    write_manifest(tmp_path / "a.jsonl", rows(50))
    run = vcheck("score", "a.jsonl", "-c", "mine.py", *RAY, env=cluster.env)
    failed = {r["id"]: r["error"] for r in records_in(run.stdout) if r["status"] != "ok"}
    assert (run.returncode, failed) == (1, {"r20": "3 actors died over this answer"})
    assert len(records_in(run.stdout)) == 50 and sum(number == "20" for *_, number in calls()) <= 3


@slow
def test_the_rate_limit_and_the_budget_hold_for_a_cascade_on_the_cluster(cluster, tmp_path, vcheck, serve):
    server = serve(fake_openai.judge)
    prices = {"usd_per_million_input": 10, "usd_per_million_output": 0}  # $0.001 a request
    write_config(tmp_path, judge=fake_openai.table(server, requests_per_minute=1200, **prices))
    calls = write_function(tmp_path)
    members = [{"checker": "mine.py"}, {"checker": "judge"}]
    plan = {"v": 1, "type": "plan", "threshold": 0.5, "band": [0.205, 0.805], "members": members}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    write_manifest(tmp_path / "a.jsonl", rows(300))
    run = vcheck("score", "a.jsonl", "-c", "plan.json", "--budget", 0.08, *RAY, env=cluster.env)
    assert run.returncode == 1 and len(calls()) == 300 and "None" not in {node for node, *_ in calls()}
    times = [request.time for request in server.received]
    assert 60 <= len(times) <= 80
    assert max(sum(at <= other < at + 2 for other in times) for at in times) <= 2 * 20 + 2
    for record in records_in(run.stdout):
        assert record["status"] == "skipped" or record["score"] == (true_score(int(record["id"][1:])) >= 0.5)


@slow
def test_an_actor_with_another_identity_is_not_used(cluster, tmp_path, vcheck):
    (tmp_path / "mine.py").write_text(
        "import os, time, vcheck\n"
        "class Mine:\n"
        "    name = 'mine'\n"
        "    identity = {'device': 'odd' if os.environ.get('NODE_NAME') == 'second' else 'usual'}\n"
        "    def prepare(self):\n"
        "        time.sleep(3 * (os.environ.get('NODE_NAME') == 'head'))\n"
        "    async def check(self, answers):\n"
        "        return [vcheck.Verdict(score=float(self.identity['device'] == 'odd')) for _ in answers]\n"
        "check = Mine()\n"
    )
    write_manifest(tmp_path / "a.jsonl", rows(40))
    run = vcheck("score", "a.jsonl", "-c", "mine.py", *RAY, env=cluster.env)
    assert [record["score"] for record in records_in(run.stdout)] == [0] * 40
    assert "its identity differs there" in run.stderr


@slow
def test_ctrl_c_keeps_the_verdicts_so_far(cluster, tmp_path):
    calls = write_function(tmp_path, "time.sleep(0.1 if number < 10 else 600)")
    write_manifest(tmp_path / "a.jsonl", rows(100))
    with start(tmp_path, "score", "a.jsonl", "-c", "mine.py", *RAY, env=os.environ | cluster.env) as run:
        wait_until(lambda: calls() and cached_verdicts(tmp_path))
        run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=30)[1]
    assert run.returncode == 130 and "Traceback" not in errors and cached_verdicts(tmp_path)
    wait_until(lambda: not any(map(is_running, {process for _, process, _ in calls()})))


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@slow
def test_models_go_to_the_workers_gpus_whatever_the_driver_has(cluster, tmp_path, vcheck):
    """The GPU is one that a node only claims, so the actor gets as far as asking for CUDA."""
    node = cluster.add("claims-a-gpu", cpus=0, gpus=1, env={"CUDA_VISIBLE_DEVICES": "99"})
    write_config(tmp_path, tiny={"type": "nli", "model": tiny_deberta(tmp_path / "tiny").name})
    try:
        run = vcheck("score", "example:medical", "-c", "tiny", *RAY, env=cluster.env)
    finally:
        node.communicate()
    assert "tiny runs on Ray's GPUs, in 1 actor." in run.stderr and "Cannot use --device cuda" in run.stderr
    assert run.returncode == 2 and not run.stdout


@slow
def test_it_starts_a_ray_of_its_own_on_loopback_and_ends_it(tmp_path):
    psutil = pytest.importorskip("psutil")
    (tmp_path / "own.py").write_text(
        "import os, sys, vcheck\n"
        "from support.runs import rows\n"
        "def answers():\n"
        "    yield from rows(20)\n"
        "    print('running', flush=True)\n"
        "    os.read(0, 1)\n"
        "driver = os.getpid()\n"
        "run = vcheck.score(answers(), lambda answer: float(os.getpid() != driver), engine='ray')\n"
        "print(run.to_frame().score.sum())\n"
    )
    with Cluster() as unstarted:
        env = os.environ | unstarted.env | {"RAY_ADDRESS": "", "PYTHONPATH": os.pathsep.join(sys.path)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "own.py"], cwd=tmp_path, env=env, **pipes) as run:
            assert run.stdout.readline() == "running\n"
            family = psutil.Process(run.pid).children(recursive=True)
            sockets = [each for process in family for each in process.net_connections()]
            hosts = {end.ip.removeprefix("::ffff:") for s in sockets for end in (s.laddr, s.raddr) if end}
            commands = " ".join(word for process in family for word in process.cmdline())
            assert run.communicate()[0] == "20.0\n"
        assert "127.0.0.1" in hosts and hosts <= {"127.0.0.1", "::1"}
        assert "gcs_server" in commands and "dashboard/dashboard.py" not in commands
        wait_until(lambda: not any(is_running(str(process.pid)) for process in family))


@slow
def test_an_address_with_no_cluster_is_refused_at_once(tmp_path, monkeypatch):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        for given, message in ((address, "no Ray cluster answers"), (f"ray://{address}", "HOST:PORT")):
            monkeypatch.setenv("RAY_ADDRESS", given)
            with pytest.raises(ConfigError, match=message):
                api.score(rows(1), lambda answer: 0.5, engine="ray", store=tmp_path)
