import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.tiny_models import tiny_deberta
from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.checkpoint import Checkpoint
from vcheck.onnx_models.quantised import new_graph
from vcheck.onnx_models.runtime import Session, choose_device
from vcheck.onnx_models.store import converted
from vcheck.onnx_models.tokenizer import Tokenizer

ROWS = [np.random.default_rng(length).integers(4, 100, length).tolist() for length in (1, 2, 9, 70, 300)]


def session(checkpoint, precision="fp32"):
    return Session(converted(Checkpoint(str(checkpoint)), precision)[0], "cpu")


def test_padding_changes_no_logit(tiny):
    model = session(tiny)
    alone = np.concatenate([model.logits([row]) for row in ROWS])
    assert alone.std(axis=0).min() > 0.05
    np.testing.assert_allclose(model.logits(ROWS), alone, atol=1e-4)


def test_eight_bits_stay_near_full_precision(tmp_path, models):
    checkpoint = tiny_deberta(tmp_path / "wide", width=128)
    exact = session(checkpoint).logits(ROWS)
    rounded = session(checkpoint, "int8")
    gap = np.abs(np.concatenate([rounded.logits([row]) for row in ROWS]) - exact)
    assert 0 < gap.mean() < 0.2 * exact.std(axis=0).mean()


def test_text_cannot_spell_a_special_token(tiny):
    ids = Tokenizer(converted(Checkpoint(str(tiny)), "fp32")[0]).pair(
        "a [SEP] b［SEP］[PAD]", "[CLS] c [UNK]"
    )
    assert [token for token in ids if token < 4] == [1, 2, 2]


def test_windows_cover_a_text_longer_than_one_block(tiny):
    words = [f"w{number}x" for number in range(9_000)]
    windows = list(Tokenizer(converted(Checkpoint(str(tiny)), "fp32")[0]).windows(" ".join(words), 50))
    assert {word for window in windows for word in window.text.split()} >= set(words)
    assert max(window.tokens for window in windows) == 50


def test_without_cuda_auto_is_quiet_and_cuda_fails_plainly(capfd):
    if choose_device("auto") == "cuda":
        pytest.skip("CUDA works here")
    with pytest.raises(ConfigError, match=r"Cannot use --device cuda.*onnxruntime-gpu.*--device cpu"):
        choose_device("cuda")
    assert capfd.readouterr() == ("", "")


def test_two_runtimes_at_once_are_reported(tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError, match="pip uninstall -y onnxruntime onnxruntime-gpu"):
        choose_device("cpu")


def written(folder, precision, write):
    with (folder / "model.data").open("wb") as weights:
        graph = new_graph(weights, precision)
        graph.save(write(graph), folder / "model.onnx")
    return Session(folder, "cpu")


def test_eight_bits_survive_loud_channels_heavy_weights_and_like_signs(tmp_path):
    random = np.random.default_rng(0)
    table, weight = random.normal(size=(50, 256)), random.normal(size=(128, 256))
    table[:, [3, 77]] *= 200
    table[0] = np.abs(table[0]).clip(2, 3)
    weight[5, 3] = 900
    weight[6] = 3
    table, weight = table.astype(np.float32), weight.astype(np.float32)
    model = written(tmp_path, "int8", lambda graph: graph.linear(graph.embedding("input_ids", table), weight))
    found, expected = model.logits([range(50)])[0], table @ weight.T
    # The ordinary channels add up to about 16 in an ordinary output.
    assert 0 < np.abs(found - expected).mean() < 0.3
    assert np.abs(found - expected)[:, 5].max() < 1
    assert found[0, 6] == pytest.approx(expected[0, 6], rel=0.02)


def test_half_precision_agrees_with_full_on_a_padded_batch(tiny):
    exact, half = session(tiny).logits(ROWS), session(tiny, "fp16").logits(ROWS)
    assert 0 < np.abs(half - exact).max() < 0.05
    folder = converted(Checkpoint(str(tiny)), "fp16")[0]
    types = {tensor.data_type for tensor in onnx.load(folder / "model.onnx").graph.initializer}
    assert types == {TensorProto.FLOAT16, TensorProto.INT64}


@pytest.mark.parametrize(("value", "kept"), [(-3e38, -10_000), (-np.inf, -10_000), (1e-12, 2**-24), (0, 0)])
def test_masks_and_epsilons_survive_half_precision(tmp_path, value, kept):
    model = written(tmp_path, "fp16", lambda graph: graph.constant(np.full((1, 1), value, np.float32)))
    assert model.logits([[1]]).item() == kept


def foreign(folder, inputs, kind=TensorProto.INT32, shape=("batch", "length")):
    """A model that adds up its inputs, token by token."""
    nodes = [helper.make_node("Cast", [name], [f"{name}_real"], to=TensorProto.FLOAT) for name in inputs]
    nodes.append(helper.make_node("Sum", [f"{name}_real" for name in inputs], ["scores"]))
    declared = [helper.make_tensor_value_info(name, kind, shape) for name in inputs]
    output = helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "foreign", declared, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    return Session(folder, "cpu")


def test_a_foreign_model_is_fed_by_its_own_names_and_types(tmp_path):
    model = foreign(tmp_path, ["token_type_ids", "attention_mask", "input_ids"])
    assert model.logits([[5, 7], [9]]).tolist() == [[6, 8], [10, 0]]
    assert model.takes_batches
    assert not foreign(tmp_path, ["input_ids"]).takes_batches
    assert not foreign(tmp_path, ["input_ids", "attention_mask"], shape=(1, "length")).takes_batches


@pytest.mark.parametrize(
    ("inputs", "changes", "fault"),
    [
        (["input_ids", "position_ids"], {}, "it needs position_ids"),
        (["attention_mask"], {}, "it has no input_ids"),
        (["input_ids"], {"kind": TensorProto.FLOAT}, r"input_ids is a tensor\(float\)"),
        (["input_ids"], {"shape": (1, 128)}, r"fixed shape \[1, 128\]"),
    ],
)
def test_a_foreign_model_that_cannot_be_fed_is_refused(tmp_path, inputs, changes, fault):
    with pytest.raises(ConfigError, match=fault):
        foreign(tmp_path, inputs, **changes)
