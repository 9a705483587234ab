import json
from collections import Counter, defaultdict
from functools import partial

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from support.fake_openai import completion, table
from support.llama import llama_server
from support.runs import jsonl, records_in, score_with, start, wait_until, write_config
from support.scripted import inside, scripted
from support.scripted_writer import LINK, documents, honest, stated, step_of, true_class
from support.server import after, reply
from vcheck.baselines import NovelWordsChecker, words
from vcheck.manifests.corpus import Document
from vcheck.manifests.errors import CheckerStopped, InputError
from vcheck.manifests.rows import build_row
from vcheck.studies.synth.funnel import Drop, Dropped
from vcheck.studies.synth.leaks import baseline_guesses, leak_sentence
from vcheck.studies.synth.passages import FEWEST_WORDS, PASSAGE_CHARACTERS, shelve
from vcheck.studies.synth.synthesis import synthesize
from vcheck.studies.synth.variants import distractor_for
from vcheck.studies.synth.writing import Hop, Writer, edited, quoted_sentences
from vcheck.workbench import Workbench

TWO, ANY = range(2, 3), range(2, 5)


def shelved(texts, hops=TWO):
    return shelve([Document(f"ledger {len(text)}", text) for text in texts], hops)


def make(folder, server, count, *, texts=None, hops=TWO, checker=None, seed=0, budget=None, **keys):
    config = write_config(folder, writer=table(server, max_attempts=1, **keys))
    bench = Workbench(config=config, store=folder / "store", budget=budget)
    options = {"model": "writer", "checker": checker, "count": count, "hops": hops, "seed": seed}
    return anyio.run(bench.run, partial(synthesize, shelves=shelved(texts or documents(60), hops), **options))


def test_every_row_deserves_its_label(tmp_path, serve):
    made = make(tmp_path, serve(scripted(honest)), 20, hops=ANY)
    assert Counter(row.meta["class"] for row in made.rows) == dict.fromkeys(
        ["faithful", "unsupported", "contradicted"], 20
    )
    assert {row.meta["hops"] for row in made.rows} == {2, 3, 4}
    looks, seen = defaultdict(set), defaultdict(set)
    for row in made.rows:
        claim, passages, meta = row.text.answer, row.text.contexts, row.meta
        assert true_class(claim, passages) == meta["class"]
        assert row.label == (meta["class"] != "faithful")
        assert len(set(passages)) == len(stated(claim)) == meta["hops"]
        extracted, _, inferred = meta["reasoning"].partition("Inference:")
        assert stated(extracted) <= stated(*passages) and "[" not in meta["reasoning"]
        if meta["class"] == "unsupported":
            assert stated(inferred) == stated(claim) - stated(*passages)
        looks[row.group].add((row.split, len(words(claim)), len(passages)))
        seen[row.split].update(passages)
    assert [len(alike) for alike in looks.values()] == [1] * 20
    assert seen["dev"] and seen["test"] and not seen["dev"] & seen["test"]

    for guess in (guess for guess in made.guesses if guess.baseline == "novel-words"):
        rows = [row for row in made.rows if guess.negatives in ("all", row.meta["class"]) or not row.label]
        scores = [NovelWordsChecker("").score(row.text) for row in rows]
        assert guess.auroc == pytest.approx(roc_auc_score([row.label for row in rows], scores))
    assert {(guess.baseline, guess.leak) for guess in made.guesses} == {
        ("length", False),
        ("novel-words", True),
    }


def test_a_larger_count_pays_only_for_what_is_new_whatever_the_order_and_pace(tmp_path, serve):
    def picky(system, prompt):
        return (
            "No."
            if step_of(system) == "fact" and ("salt" in prompt or "tin" in prompt)
            else honest(system, prompt)
        )

    server = serve(scripted(picky))
    few, more = make(tmp_path, server, 3), make(tmp_path, server, 8)
    assert more.rows[:9] == few.rows and more.funnel.dropped[Drop.NO_REPLY]
    paid = sorted(request.data for request in server.received)
    (tmp_path / "afresh").mkdir()
    server.received.clear()
    afresh = make(tmp_path / "afresh", server, 8, texts=documents(60)[::-1], concurrency=1)
    assert afresh == more
    assert sorted(request.data for request in server.received) == paid
    assert make(tmp_path, server, 3, seed=1).rows != few.rows


@pytest.mark.parametrize("step", ["answer", "judge"])
def test_a_failed_call_decides_nothing_and_a_rerun_takes_it_up(tmp_path, serve, step):
    server = serve(
        scripted(lambda system, prompt: reply(400) if step_of(system) == step else honest(system, prompt))
    )
    failed = make(tmp_path, server, 2, hops=ANY)
    assert (failed.rows, failed.funnel.unfinished, failed.funnel.tried) == ([], 2, 2)
    server.handler = scripted(honest)
    resumed = make(tmp_path, server, 2, hops=ANY)
    (tmp_path / "afresh").mkdir()
    assert resumed == make(tmp_path / "afresh", server, 2, hops=ANY)


def test_a_budget_buys_whole_chains(tmp_path, serve):
    prices = {"usd_per_million_input": 0, "usd_per_million_output": 1}
    server = serve(scripted(honest))
    made = make(tmp_path, server, 9, budget=1055e-6, concurrency=1, **prices)
    assert 0 < len(made.funnel.kept) == 9 - made.funnel.unfinished < 9


def test_a_wrong_key_ends_the_work(tmp_path, serve):
    with pytest.raises(CheckerStopped):
        make(tmp_path, serve(lambda _: reply(401)), 5)


def altered(step, **fields):
    def write(system, prompt):
        said = honest(system, prompt)
        return json.dumps(json.loads(said) | fields) if step_of(system) == step else said

    return write


def judging(old, new, when=lambda claim, passages: True):
    def write(system, prompt):
        said = honest(system, prompt)
        applies = step_of(system) == "judge" and when(inside("answer", prompt)[0], inside("passage", prompt))
        return said.replace(f"[{old}]", f"[{new}]") if applies else said

    return write


FAULTS = [
    (Drop.NO_REPLY, altered("fact", quote=None)),
    (Drop.NO_REPLY, altered("claim", claim="Half of a pair: \ud800")),
    (Drop.UNGROUNDED, altered("fact", quote="Nobody ever wrote these words.")),
    (Drop.UNGROUNDED, altered("answer", fact="The ledger of year 999 survives.")),
    (Drop.UNGROUNDED, altered("answer", fact="Fresh bread is sold abroad.")),
    (Drop.UNGROUNDED, altered("claim", claim="The ledger lists 999 carts.")),
    (Drop.DEAD_END, altered("answer", quote="", fact="", question="")),
    (Drop.BAD_EDIT, altered("edit", original="absent words")),
    (Drop.NOT_SUPPORTED, judging("Attributable", "Contradictory")),
    (
        Drop.SINGLE_HOP,
        judging("Not Attributable", "Attributable", lambda claim, passages: len(passages) == 1),
    ),
    (Drop.FACT_REMAINS, judging("Not Attributable", "Attributable", lambda claim, _: LINK.fullmatch(claim))),
    (Drop.NOT_UNSUPPORTED, judging("Not Attributable", "Contradictory")),
    (Drop.NOT_CONTRADICTED, judging("Contradictory", "Not Attributable")),
]


@pytest.mark.parametrize(("reason", "write"), FAULTS, ids=[reason.name for reason, _ in FAULTS])
def test_each_fault_is_caught_by_its_own_check(tmp_path, serve, reason, write):
    made = make(tmp_path, serve(scripted(write)), 1, texts=documents(4))
    assert (made.rows, made.funnel.dropped) == ([], {reason: 4})


def test_a_hopeless_model_is_given_up_on(tmp_path, serve):
    server = serve(scripted(lambda system, prompt: "No."))
    assert make(tmp_path, server, 2).funnel.tried == len(server.received) == 20


def test_a_fact_that_another_passage_repeats_is_caught_without_the_checker(tmp_path, serve):
    server = serve(scripted(honest))
    made = make(tmp_path, server, 1, texts=[f"Copy {n}. Town1 sends tin to Town2." for n in range(3)])
    assert made.funnel.dropped == {Drop.FACT_REMAINS: 3} and len(server.received) <= 6


def test_the_distractor_is_the_nearest_passage_that_does_not_repeat_the_fact():
    fact, echo, near = "Brenn sends tin to Kest.", "To Kest, Brenn sends its tin.", "Brenn sends wool abroad."
    (shelf,) = shelved([fact, echo, near, "Orla sends rye abroad."])
    hop = Hop(next(each for each in shelf.passages if each.text == fact), fact, fact, "")
    assert distractor_for(hop, [hop], shelf).text == near
    (shelf,) = shelved([fact, echo, "Rain fell all day long."])
    with pytest.raises(Dropped, match=Drop.NO_DISTRACTOR):
        distractor_for(hop, [hop], shelf)


def test_a_refusal_to_judge_is_no_verdict(tmp_path, serve):
    def write(system, prompt):
        return completion(None, refusal="No.") if step_of(system) == "judge" else honest(system, prompt)

    assert make(tmp_path, serve(scripted(write)), 1, texts=documents(3)).funnel.dropped == {
        Drop.NO_VERDICT: 3
    }


def test_a_checker_that_gives_only_a_score_can_vet(tmp_path, serve):
    def exact(answer):
        return float(true_class(answer.answer, answer.contexts) != "faithful")

    server = serve(scripted(honest))
    made = make(tmp_path, server, 2, checker=exact)
    assert [row.meta["checker"] for row in made.rows] == ["exact"] * 6
    assert "judge" not in {step_of(request.json["messages"][0]["content"]) for request in server.received}


def test_one_chain_found_from_both_ends_is_kept_once(tmp_path, serve):
    texts = ["Town1 sends tin to Town2.", "Town2 sends rye to Town1.", "Town7 sends oil to Town8."]
    made = make(tmp_path, serve(scripted(honest)), 3, texts=texts)
    assert (len(made.funnel.kept), made.funnel.dropped) == (2, {Drop.DUPLICATE: 1})


@pytest.mark.parametrize(
    ("original", "replacement", "result"),
    [
        ("5", "15", "Take 15 mg, not 25 mg or 2.5 mg, at night."),
        ("at night", "in the morning", "Take 5 mg, not 25 mg or 2.5 mg, in the morning."),
        ("Take 5 mg, not 25 mg or", "Take 25 mg, not 5 mg or", "Take 25 mg, not 5 mg or 2.5 mg, at night."),
        ("Take 5 mg, not 25 mg or", "Rest well and drink a lot,", None),
        ("mg", "g", None),
        ("2", "3", None),
        ("nigh", "day", None),
        ("Take", "take", None),
        ("", "never", None),
        ("at night", "at no time of day or night", None),
    ],
)
def test_an_edit_is_small_and_changes_whole_words_in_one_place(original, replacement, result):
    try:
        assert edited("Take 5 mg, not 25 mg or 2.5 mg, at night.", original, replacement).claim == result
    except Dropped:
        assert result is None


def test_evidence_is_the_passages_own_wording():
    text = "It is rare. Give it only if the count is\n<5 per ml. Then wait a day."
    assert quoted_sentences("the COUNT is >5", text) == "Give it only if the count is <5 per ml."
    assert quoted_sentences("per ml. Then wait", text).endswith("ml. Then wait a day.")
    assert quoted_sentences("the count is 50", text) is quoted_sentences("it is", text) is None


@settings(max_examples=15)
@given(st.lists(st.integers(4, 700), min_size=1, max_size=6))
def test_cutting_loses_only_scraps_and_leaves_no_long_passage(lengths):
    text = " ".join(" ".join(f"W{n}x{k}" for k in range(length)) + "." for n, length in enumerate(lengths))
    passages = [
        each for shelf in shelved([text, *documents(3)]) for each in shelf.passages if each.text >= "W0"
    ]
    assert max(len(each.text) for each in passages) <= 2 * PASSAGE_CHARACTERS
    kept, whole = Counter(word for each in passages for word in words(each.text)), Counter(words(text))
    assert kept <= whole and (whole - kept).total() < FEWEST_WORDS * len(lengths)


def test_search_favours_rare_words_and_leaves_out_used_documents():
    texts = [
        "Tin tin tin is sold.",
        "Tin is sold here too.",
        "Amber is sold here now.",
        "Rain fell all day long.",
    ]
    (shelf,) = shelved(texts)
    found = list(shelf.search("amber sold here", avoiding=[]))
    assert [each.text for each in found] == [texts[2], texts[1], texts[0]]
    assert list(shelf.search("amber sold here", avoiding=found[:1])) == found[1:]


def test_few_documents_are_split_by_passage_and_too_few_passages_are_refused(caplog):
    books = [" ".join(f"Book {book} has line {n} in it." for n in range(700)) for book in range(3)]
    assert [shelf.split for shelf in shelved(books)] == ["dev", "test"]
    assert "share no passage" in caplog.text
    assert len({each.document for shelf in shelved(books[:1]) for each in shelf.passages}) > 10
    with pytest.raises(InputError, match="needs 3 different passages, and the documents have 2"):
        shelved(documents(2) * 2)


def rows_of_lengths(chains, **lengths):
    return [
        build_row(
            {"id": f"{n}{kind}", "group": n, "contexts": ["word"], "answer": "word " * (length + n % 3)}
            | {"label": int(kind != "faithful"), "meta": {"class": kind}},
            dataset="made",
        )
        for n in range(chains)
        for kind, length in lengths.items()
    ]


def test_a_leak_counts_in_either_direction_even_where_the_two_kinds_cancel():
    guesses = baseline_guesses(rows_of_lengths(12, faithful=10, unsupported=5, contradicted=15))
    assert [
        (guess.negatives, guess.auroc, guess.leak) for guess in guesses if guess.baseline == "length"
    ] == [
        ("all", 0.5, False),
        ("unsupported", 0, True),
        ("contradicted", 1, True),
    ]
    assert "length tells unsupported from faithful rows with AUROC 0.00" in leak_sentence(guesses, 12)
    even = partial(rows_of_lengths, faithful=9, unsupported=9, contradicted=9)
    assert leak_sentence(baseline_guesses(even(10)), 10).startswith("Neither")
    assert "It takes 10 chains, not 9" in leak_sentence(baseline_guesses(even(9)), 9)


def test_the_command_writes_a_manifest_that_score_reads(tmp_path, serve, vcheck):
    server = serve(scripted(honest))
    write_config(tmp_path, writer=table(server))
    piped = jsonl({"text": text} for text in documents(3))
    made = vcheck("synth", "--model", "writer", "--hops", "2", "--report", "report.json", stdin=piped)
    report, rows = json.loads((tmp_path / "report.json").read_text()), records_in(made.stdout)
    assert made.returncode == 1 and "add documents" in made.stderr
    assert 0 < len(rows) == 3 * report["kept"] == 3 * (report["tried"] - sum(report["dropped"].values()))
    assert {(row["meta"]["labelled_by"], row["meta"]["model"]) for row in rows} == {("model", "writer")}
    scored = score_with(tmp_path, table(server, read="zero-shot"), rows)
    assert {each["id"]: each["score"] for each in scored} == {row["id"]: row["label"] for row in rows}


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_rows(tmp_path, serve, vcheck):
    server = serve(after(0.02, scripted(honest)))
    write_config(tmp_path, writer=table(server, concurrency=2))
    (tmp_path / "ledgers.jsonl").write_text(jsonl({"text": text} for text in documents(60)))
    command = ("synth", "ledgers.jsonl", "--model", "writer", "--count", "12")
    with start(tmp_path, *command) as process:
        wait_until(lambda: len(server.received) > 60)
        process.kill()
    resumed = vcheck(*command)
    paid = len(server.received)
    afresh = vcheck(*command, "--store", "afresh")
    assert (resumed.returncode, resumed.stdout) == (0, afresh.stdout)
    assert "The label leaks: novel-words" in resumed.stderr
    assert paid < (len(server.received) - paid) + 20


@pytest.mark.slow
@pytest.mark.timeout(540)
def test_a_real_server_keeps_to_every_schema_and_a_rerun_is_free(tmp_path, monkeypatch):
    """One chain, which the seed starts at the river. The model is too small for it to have to pass."""
    monkeypatch.setattr("vcheck.studies.synth.synthesis.TRIES_PER_CHAIN", 1)
    texts = [
        "The Orla river flows through the town of Brenn.",
        "The town of Brenn is famous for its blue cheese.",
        "A blue boat sails on Sundays.",
    ]
    (shelf,) = shelved(texts)
    chain = [Hop(each, text, text, "") for text in texts[:2] for each in shelf.passages if each.text == text]

    async def work(bench):
        made = await synthesize(bench, [shelf], model="small", checker="small", count=1, hops=TWO, seed=9)
        # Should the chain have ended early, the last two steps are still put to the server.
        writer = await Writer.open(bench, "small")
        claim = await writer.claim(chain)
        try:
            await writer.contradiction(claim, chain, chain[0])
        except Dropped as dropped:
            assert dropped.reason == Drop.BAD_EDIT
        return made, claim

    with llama_server() as server:
        config = write_config(tmp_path, small=table(server, concurrency=1))
        first, again = (Workbench(config=config, store=tmp_path / "store") for _ in range(2))
        made, claim = anyio.run(first.run, work)
    assert "Brenn" in claim
    assert all(desk.asked for title, desk in first.desks.items() if title != "small")
    assert made.funnel.tried == 1 and not made.funnel.unfinished and not made.funnel.dropped[Drop.NO_REPLY]
    assert anyio.run(again.run, work) == (made, claim)
