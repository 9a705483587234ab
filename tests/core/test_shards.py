"""Shards, and their merging, held against one whole run."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import vcheck as api
from support import fake_openai
from support.runs import assert_all_right, records_in, rows, write_config, write_manifest
from vcheck.engine.cache import MIGRATIONS, Cache
from vcheck.engine.merging import merge_stores
from vcheck.engine.shards import Shard
from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.rows import build_row
from vcheck.manifests.sources import open_sources

PRICE = 0.001
STORES = [Path("s0"), Path("s1"), Path("s2")]
MERGED = Path("all")


@pytest.fixture(autouse=True)
def server(tmp_path, serve, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = serve(fake_openai.judge)
    write_config(
        tmp_path, judge=fake_openai.table(server, usd_per_million_input=10, usd_per_million_output=0)
    )
    write_manifest(tmp_path / "a.jsonl", rows(30))
    return server


def run_shards(checkers="length", **options):
    return [api.score("a.jsonl", checkers, shard=f"{n}/3", store=STORES[n], **options) for n in range(3)]


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_the_hash_is_fixed_and_even():
    texts = [(["Take 5 mg."], f"Answer {number}") for number in range(1000)]
    sizes = [0] * 4
    for number, (contexts, answer) in enumerate(texts):
        digest = hashlib.sha256(json.dumps([contexts, answer], separators=(",", ":")).encode()).hexdigest()
        row = build_row({"contexts": contexts, "answer": answer, "question": str(number)}, dataset="d")
        (own,) = (shard for shard in range(4) if Shard(shard, 4).holds(row))
        assert own == int(digest[:16], 16) % 4
        sizes[own] += 1
    assert min(sizes) > 210


@pytest.mark.parametrize("shard", ["4/4", "1", "-1/4", "0/0", "", "/4", "1/4/2"])
def test_a_slip_is_refused(shard):
    with pytest.raises(ConfigError, match="0/4"):
        api.score("a.jsonl", "length", shard=shard)


@pytest.mark.parametrize("limit", [None, 2000])
def test_the_expected_total_is_the_shards_own(limit):
    manifest = write_manifest(Path("big.jsonl"), rows(4000))
    reader = ManifestReader(open_sources(manifest), limit=limit, wanted=Shard(1, 4).holds)
    guesses = [reader.expected_rows() for _ in reader]
    assert reader.expected_rows() == len(guesses) == pytest.approx((limit or 4000) / 4, rel=0.1)
    assert guesses[-1] == pytest.approx(len(guesses), rel=0.02)


def test_merged_shards_are_a_whole_run_and_cost_the_same(server):
    # Ids that are taken, and texts that were seen, throughout.
    same_id = [row | {"id": "r0"} for row in rows(10, 30)]
    write_manifest(Path("a.jsonl"), rows(30) + same_id + [row | {"id": "x"} for row in rows(10)])
    runs = run_shards(["judge", "length"], repeat=2)
    assert len(server.received) == 80 and sum(run.rows for run in runs) == 50
    assert runs[1].files[0] == Path("s1/a-shard1of3/judge.jsonl")
    before = snapshot(*STORES)
    for _ in range(2):
        assert merge_stores(STORES, MERGED).spent_usd == pytest.approx(80 * PRICE)
    assert snapshot(*STORES) == before

    api.score("a.jsonl", ["judge", "length"], repeat=2, store="whole")
    merged, whole = (
        api.read_scores(store).sort_values(["checker", "id", "repeat"], ignore_index=True)
        for store in (MERGED, "whole")
    )
    varying = ["latency_ms", "in_flight"]
    assert merged.drop(columns=varying).equals(whole.drop(columns=varying)) and len(merged) == 200
    described = [json.loads(Path(store, "a/run.json").read_text()) for store in (MERGED, "whole")]
    for run in described:
        for entry in run["checkers"].values():
            del entry["started"], entry["finished"]
    assert described[0] == described[1]
    assert api.score("a.jsonl", "judge", repeat=2, store=MERGED).spent_usd == 0


def test_spend_counts_once_through_copies_and_merges_of_merges():
    api.score(rows(5, 100), "judge", store="seed")
    for store in STORES:
        shutil.copytree("seed", store)
    run_shards("judge")
    merge_stores(STORES, MERGED)
    assert merge_stores([MERGED, *STORES, Path("seed")], Path("again")).spent_usd == pytest.approx(35 * PRICE)


def test_shards_in_one_store_merge_and_unfinished_records_exit_1(vcheck):
    for number in range(2):
        api.score("a.jsonl", "judge", shard=f"{number}/2", budget=0 if number else None)
    first = vcheck("merge")
    assert first.returncode == 1 and "Merged 2 shards" in first.stderr
    assert "shard 1/2" in vcheck("score", "a.jsonl", "-c", "judge", "--shard", "1/2").stderr
    store = Path("vcheck-scores")
    assert merge_stores([store], store).spent_usd == pytest.approx(30 * PRICE)
    assert_all_right(records_in(store / "a" / "judge.jsonl"), 30)


def test_a_shard_may_be_empty():
    write_manifest(Path("a.jsonl"), rows(1))
    assert sorted(run.rows for run in run_shards()) == [0, 0, 1]
    assert merge_stores(STORES, MERGED).statuses == {"ok": 1}


def rerun(shard="2/3", checkers="judge", **options):
    api.score("a.jsonl", checkers, shard=shard, store="s2", **options)


def unfinished():
    path = Path("s2/a-shard2of3/run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"checkers": {}}))


def another_model():
    Path("vcheck.toml").write_text(Path("vcheck.toml").read_text().replace('"fake"', '"other"'))
    rerun()


def cut(size):
    path = Path("s2/a-shard2of3/judge.jsonl")
    path.write_text(path.read_text().partition("\n")[0][:size])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: shutil.rmtree("s1/a-shard1of3"), "a lacks shard 1/3"),
        (unfinished, "a lacks shard 2/3"),
        (lambda: shutil.rmtree("s1"), "s1 is no store"),
        (lambda: rerun("0/2"), "is one of 3"),
        (lambda: rerun("0/3"), "are both shard 0/3"),
        (lambda: (write_manifest(Path("a.jsonl"), rows(31)), rerun()), "another manifest"),
        (another_model, "another identity"),
        (lambda: rerun(repeat=2), "another --repeat"),
        (lambda: rerun(checkers="length"), "has no scores by length"),
        (lambda: cut(None), "has 1 of its"),
        (lambda: cut(50), "is damaged"),
    ],
)
def test_shards_that_do_not_fit_are_refused(spoil, message):
    run_shards("judge")
    spoil()
    with pytest.raises(InputError, match=message):
        merge_stores(STORES, MERGED)
    assert not list(MERGED.rglob("*.jsonl"))


def test_another_manifests_scores_are_not_overwritten():
    run_shards()
    api.score(write_manifest(Path("other/a.jsonl"), rows(2)), "length", store=MERGED)
    with pytest.raises(ConfigError, match="another manifest"):
        merge_stores(STORES, MERGED)


def test_a_cache_of_the_first_format_opens_and_merges_and_the_later_verdict_wins():
    for name, created, score in (("old", 1.5, 0.1), ("new", 2.5, 0.9)):
        with closing(sqlite3.connect(name, isolation_level=None)) as db:
            db.executescript(";".join((*MIGRATIONS[0], "PRAGMA user_version = 1")))
            verdict = json.dumps({"score": score}).encode()
            db.execute("INSERT INTO verdicts VALUES ('c', ?, 0, ?, ?)", (b"key", created, verdict))
            db.execute("INSERT INTO spend VALUES ('c', 2)")
    with closing(Cache(Path("merged"))) as merged:
        for name in ("old", "new", "old"):
            merged.absorb(Path(name))
        with closing(Cache(Path("old"))) as upgraded:
            assert upgraded.total_spend() == 2
            upgraded.add("c", b"logged", 0, Verdict(score=0.5))
            upgraded._commit()
            merged.absorb(Path("old"))  # still open, as a killed run leaves it
        assert merged.total_spend() == 4
        found = merged.find("c", [b"key", b"logged"], 0, 0)
    assert {key: verdict.score for key, verdict in found.items()} == {b"key": 0.9, b"logged": 0.5}
