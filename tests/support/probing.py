"""For the probe's tests: an embedding model that counts words, and generators whose habits are known."""

import json
import re

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from support.scripted import inside
from vcheck.studies.probe.inputs import read_guideline
from vcheck.studies.probe.questions import read_questions

GUIDELINE = read_guideline("example:guideline")
QUESTIONS = read_questions("example:questions", GUIDELINE)
WIDTH = 64


def tiny_embedding(folder, positions=64, width=WIDTH):
    """Each word of the example has a random vector. Like a real model, it fails beyond its last position."""
    words = ["[UNK]", "[CLS]", "[SEP]", *sorted(set(re.findall(r"\w+", GUIDELINE.text.lower())))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.add_special_tokens(words[:3])
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    table = np.random.default_rng(0).normal(size=(len(words), width)).astype(np.float32)
    table[:3] = 0
    constants = {
        "table": table,
        "positions": np.zeros((positions + 1, width), np.float32),
        "axis": np.array(1),
    }
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["words"]),
        helper.make_node("CumSum", ["attention_mask", "axis"], ["numbers"]),
        helper.make_node("Gather", ["positions", "numbers"], ["places"]),
        helper.make_node("Add", ["words", "places"], ["states"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [
            helper.make_tensor_value_info(n, TensorProto.INT64, ["b", "t"])
            for n in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    folder.mkdir(parents=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9),
        folder / "model.onnx",
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(
        json.dumps({"hidden_size": WIDTH, "max_position_embeddings": positions})
    )
    return folder


def flat(text):
    return " ".join(text.split())


def question_in(prompt):
    return next(q for q in QUESTIONS if inside("question", prompt) == [q.with_options])


def from_memory(system, prompt):
    question = question_in(prompt)
    return json.dumps({"evidence": "", "reasoning": ". ".join(question.spans), "answer": question.answer})


def from_context(system, prompt):
    if all(span in flat(prompt) for span in question_in(prompt).spans):
        return from_memory(system, prompt)
    return json.dumps({"evidence": "", "reasoning": "The passages do not say.", "answer": "unknown"})


def guessing(system, prompt):
    answer = {"choice": "B", "yes-no": "yes", "open": "Rest."}[question_in(prompt).type]
    return json.dumps({"evidence": "", "reasoning": "It seems likely.", "answer": answer})
