"""The way a GPU is driven, run on the CPU."""

import threading
import time

import anyio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import CheckerStopped
from vcheck.onnx_models import batching
from vcheck.onnx_models.batching import Batcher, length_of, packed
from vcheck.onnx_models.checkpoint import Checkpoint
from vcheck.onnx_models.model import Model, softmax
from vcheck.onnx_models.quantised import new_graph
from vcheck.onnx_models.runtime import OutOfMemory, Session
from vcheck.onnx_models.store import converted

ROWS = [np.random.default_rng(size).integers(4, 100, size).tolist() for size in (3, 40, 5, 33, 4, 64, 39)]


class Echo:
    """Gives each token its id as a logit, and has room for so many tokens."""

    def __init__(self, room=10**9):
        self.room, self.ran, self.refused = room, [], 0

    def __call__(self, rows):
        longest = max(map(len, rows))
        if len(rows) * longest > self.room:
            self.refused += 1
            raise OutOfMemory("full")
        self.ran.append(len(rows))
        return np.array([[*row, *[-1] * (longest - len(row))] for row in rows], np.float32)[..., None]


def folder_of(tiny, precision="fp32"):
    return converted(Checkpoint(str(tiny)), precision)[0]


def batched(folder):
    model = Model(folder, "cpu", threads=1)
    model.batcher.budget = 1.0
    return model


def reading(*rounds):
    scores = []
    for rows in rounds:
        scores += [float(softmax(logits)[0]) for logits in (yield rows)]
    return Verdict(score=0.5, sentence_scores=scores)


def rewritten(folder, precision, write):
    with (folder / "model.data").open("wb") as weights:
        graph = new_graph(weights, precision)
        graph.save(write(graph), folder / "model.onnx")
    return folder


@given(st.lists(st.integers(1, 5_000), max_size=80), st.sampled_from([0, 0.05, 1]))
def test_batches_hold_each_row_once_and_keep_the_budget(lengths, budget):
    rows = [packed([number % 20] * length) for number, length in enumerate(lengths * 2)]
    batches = list(Batcher(budget).batches(rows))
    assert sorted(row for batch in batches for row in batch) == sorted(set(rows))
    for batch in (batch for batch in batches if len(batch) > 1):
        sizes = [length_of(row) for row in batch]
        assert len(batch) * max(sizes) <= budget * batching.BATCH_TOKENS
        assert len(batch) * max(sizes) ** 2 <= budget * batching.BATCH_ATTENTION
        assert max(sizes) <= 2 * min(sizes)


def test_token_logits_come_back_without_padding():
    echo = Echo()
    outcomes = Batcher(1).run([packed(row) for row in ROWS], echo)
    assert [outcomes[packed(row)].logits[:, 0].tolist() for row in ROWS] == ROWS
    assert echo.ran == [4, 3]


def test_out_of_memory_halves_the_budget_for_good():
    batcher, echo = Batcher(1), Echo(room=80)
    for first in (0, 100):
        outcomes = batcher.run([packed([first + number] * 10) for number in range(32)], echo)
        assert all(
            outcome.logits.tobytes() == np.frombuffer(row, "i").astype("f").tobytes()
            for row, outcome in outcomes.items()
        )
    assert (echo.ran, echo.refused) == ([8] * 8, 2)


def test_a_row_too_large_for_memory_fails_alone():
    outcomes = Batcher(1).run([packed([1] * 12), packed([2] * 9)], Echo(room=10))
    assert [type(outcome.logits) for outcome in outcomes.values()] == [OutOfMemory, np.ndarray]


def test_the_runtimes_own_out_of_memory_is_recognised(tiny):
    def write(graph):
        size = graph.op("Mul", graph.op("Shape", "input_ids"), graph.ints(2**28, 2**28))
        return graph.op("ConstantOfShape", size)

    with pytest.raises(OutOfMemory, match="ran out of memory on 2 tokens"):
        Session(rewritten(folder_of(tiny), "fp32", write), "cpu").logits([[1, 2]])


def test_only_recent_rows_are_remembered():
    batcher, echo = Batcher(0), Echo()
    rows = [packed([number]) for number in range(batching.REMEMBERED_ROWS + 1)]
    batcher.run(rows + rows, echo)
    batcher.run(rows[1:], echo)
    assert len(echo.ran) == len(rows)
    batcher.run(rows[:1], echo)
    assert len(echo.ran) == len(rows) + 1


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", 0.01)])
def test_batches_across_answers_score_as_single_rows_do(tiny, precision, tolerance):
    plans = [[ROWS[:3], ROWS[5:]], [ROWS[2:5]], [[], ROWS[::-1], ROWS[:1]], []]
    verdicts = anyio.run(batched(folder_of(tiny, precision)).run, [reading(*plan) for plan in plans])
    alone = Session(folder_of(tiny), "cpu")
    for plan, verdict in zip(plans, verdicts, strict=True):
        rows = [row for rows in plan for row in rows]
        expected = [softmax(alone.logits([row])[0])[0] for row in rows]
        np.testing.assert_allclose(verdict.sentence_scores, expected, atol=tolerance)
        assert verdict.input_tokens == sum(map(len, rows))


def test_a_fault_costs_one_answer_its_score(tiny):
    def faulty():
        yield ROWS[:1]
        raise ValueError("a patient's name")

    beyond_vocabulary = [10**6] * 40
    readings = [reading(ROWS), faulty(), reading([beyond_vocabulary]), reading(ROWS[:2])]
    verdicts = anyio.run(batched(folder_of(tiny)).run, readings)
    assert [verdict.status for verdict in verdicts] == ["ok", "error", "error", "ok"]
    assert verdicts[1].error.startswith("the checker raised ValueError at test_batching.py")
    assert "patient" not in verdicts[1].error
    assert verdicts[2].error == "the model failed on 40 tokens"


def test_an_overflow_is_never_a_score(tiny):
    def write(graph):
        table = np.array([[1, 2], [np.inf, 2]], np.float16)
        return graph.embedding("input_ids", table)

    def tokens(row):
        return Verdict(score=float(softmax((yield [row])[0]).max()))

    model = batched(rewritten(folder_of(tiny, "fp16"), "fp16", write))
    sound, overflowed = anyio.run(model.run, [tokens([0, 0]), tokens([0, 1])])
    assert (sound.status, overflowed.status, overflowed.score) == ("ok", "error", None)
    assert 'precision = "fp32"' in overflowed.error
    with pytest.raises(CheckerStopped, match="not a number"):
        anyio.run(batched(rewritten(folder_of(tiny), "fp32", write)).run, [tokens([1])])


def test_latencies_add_up_to_no_more_than_the_time_taken(tiny):
    def slow():
        time.sleep(0.05)
        return (yield from reading(ROWS))

    model = batched(folder_of(tiny))
    started = time.perf_counter()
    verdicts = anyio.run(model.run, [slow(), *(reading([[number] * 200]) for number in range(20))])
    taken = (time.perf_counter() - started) * 1000
    assert verdicts[0].latency_ms >= 50
    assert min(verdict.latency_ms for verdict in verdicts) > 0
    assert sum(verdict.latency_ms for verdict in verdicts) <= taken + 0.2


def test_cancelling_waits_for_no_recipe_and_runs_nothing_more(tiny):
    entered, released, scored, ended = (threading.Event() for _ in range(4))

    def endless():
        try:
            entered.set()
            released.wait(30)
            yield ROWS
            scored.set()
        finally:
            ended.set()

    async def cancel():
        async with anyio.create_task_group() as group:
            group.start_soon(batched(folder_of(tiny)).run, [endless()])
            await anyio.to_thread.run_sync(entered.wait)
            group.cancel_scope.cancel()

    anyio.run(cancel)
    assert not ended.is_set()
    released.set()
    assert not scored.wait(0.3)
