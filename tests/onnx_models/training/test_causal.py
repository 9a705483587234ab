import pytest

from support.fake_openai import table
from support.runs import records_in, write_config, write_manifest
from support.scripted import inside, scripted
from support.server import reply
from support.training import dose_rows, kill_midway, tiny_llama, trained
from vcheck.manifests.errors import ConfigError, InputError, StoreError
from vcheck.manifests.rows import build_row
from vcheck.studies.training_rows import chat_of, split_rows

pytestmark = pytest.mark.slow

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REASONING = "The passage gives the dose."


@pytest.fixture
def llama(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_llama(tmp_path / "llama")


def by_hand(model, tokenizer, chat, said):
    """The mean negative log-likelihood of the reply and its end, from the logits of every position."""
    import torch

    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    ids = [*prompt, *tokenizer.encode(said, add_special_tokens=False), tokenizer.eos_token_id]
    log_probabilities = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    places = range(len(prompt), len(ids))
    return -sum(log_probabilities[place - 1, ids[place]] for place in places) / len(places)


def test_the_gradient_is_that_of_a_mean_within_replies_then_targets_then_rows(llama):
    import torch
    from transformers import AutoModelForCausalLM

    from vcheck.onnx_models.training.causal import Student
    from vcheck.onnx_models.training.loop import accumulate

    student, reference = (
        Student(str(llama), full=True, seed=0, device="cpu"),
        AutoModelForCausalLM.from_pretrained(llama),
    )
    rows = [
        [
            ([{"role": "user", "content": "Is it so? " * size}], said)
            for said in ("[No]", "Hm. " * size + "[No]")
        ]
        for size in (1, 4, 20)
    ]
    accumulate(student.loss, [[student.target(*each) for each in row] for row in rows])
    (sum(by_hand(reference, student.tokenizer, *each) for row in rows for each in row) / 6).backward()
    for ours, theirs in zip(student.model.parameters(), reference.parameters(), strict=True):
        assert theirs.grad.abs().max() > 1e-3
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-4)


def test_smollm2_learns_and_the_merged_folder_has_the_reported_loss(tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    rows = [
        row | {"split": "dev" if row["id"] < "r004" else "test"} for row in dose_rows(5, reasoning=REASONING)
    ]
    manifest, out = write_manifest(tmp_path / "rows.jsonl", rows), tmp_path / "out"
    options = ["--base", SMOL, "--hold-out", "test", "--batch-size", 1, "--learning-rate", 3e-4]
    found = trained("causal", manifest, "--out", out, *options)["held_out"]
    for loss in ("direct_loss", "reasoning_loss"):
        assert found["after"][loss] < 0.8 * found["before"][loss]
    chat = chat_of(build_row(rows[-1], dataset=""), "direct")
    loaded = AutoModelForCausalLM.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    assert by_hand(*loaded, chat, "[Attributable]").item() == pytest.approx(
        found["after"]["direct_loss"], abs=1e-3
    )


def test_a_killed_run_ends_on_the_same_weights_and_no_other_base_takes_it_over(tmp_path, llama):
    manifest = write_manifest(tmp_path / "rows.jsonl", dose_rows(30, reasoning=REASONING))
    command = ["causal", manifest, "--base", llama, "--batch-size", 1, "--learning-rate", 0.01]
    report = trained(*command, "--out", "whole")
    assert kill_midway(tmp_path, tmp_path / "killed", *command) < report["rows"]["trained"]
    tiny_llama(llama, seed=1)
    with pytest.raises(ConfigError, match="base model has changed"):
        trained(*command, "--out", "killed")
    tiny_llama(llama)
    assert trained(*command, "--out", "killed") == report
    base, whole, resumed = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("llama", "whole", "killed")
    )
    assert resumed == whole != base


def test_the_teachers_wrong_traces_and_long_rows_are_dropped_and_counted(tmp_path, llama, serve):
    rows = dose_rows(20)
    split = split_rows([build_row(row, dataset="") for row in rows], 0.2)
    next(row for row in rows if row["id"] == split.train[0].id)["contexts"] += ["Long. " * 200]
    command = ["causal", write_manifest(tmp_path / "rows.jsonl", rows), "--base", llama, "--max-tokens", 1500]
    with pytest.raises(InputError, match="--teacher"):
        trained(*command, "--out", "out")

    def teach(system, prompt):
        wrong = split.train[1].text.answer, split.held_out[1].text.answer
        faithful = "daily" in (answer := inside("answer", prompt)[0]) or answer in wrong
        return f"{REASONING} [{'Attributable' if faithful else 'Contradictory'}]"

    server = serve(lambda _: reply(400))
    write_config(tmp_path, judge=table(server))
    assert trained(*command, "--out", "out", "--teacher", "judge", status=1) is None
    assert not (tmp_path / "out" / "config.json").exists()
    server.handler = scripted(teach)
    counts = trained(*command, "--out", "out", "--teacher", "judge")["rows"]
    assert counts["dropped"] == {"of over 1,500 tokens": 1, "whose reasoning is wrong": 1}
    assert counts["trained"] == len(split.train) - 2
    assert len(records_in(tmp_path / "out" / "held-out.jsonl")) == len(split.held_out)

    alone = trained(*command, "--out", "alone", "--targets", "direct", "--full")
    assert alone["rows"]["trained"] == len(split.train) - 1
    assert alone["held_out"]["after"]["reasoning_loss"] is None


def test_a_full_disk_is_a_plain_error_and_a_rerun_finishes(tmp_path, llama):
    resource = pytest.importorskip("resource")
    manifest = write_manifest(tmp_path / "rows.jsonl", dose_rows(12))
    command = ["causal", manifest, "--base", llama, "--targets", "direct", "--out", "out"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="Cannot write in out"):
            trained(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert trained(*command)["finished"]
