"""Turns a published checkpoint into a folder that the runtime loads, without PyTorch."""

import importlib
import json
import shutil
from pathlib import Path
from typing import Any

from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.checkpoint import Files, Layout
from vcheck.onnx_models.quantised import new_graph
from vcheck.onnx_models.tokenizer import without_special_tokens
from vcheck.onnx_models.weights import open_weights

WRITERS = {
    "DebertaV2ForSequenceClassification": "deberta:write_deberta",
    "RobertaForSequenceClassification": "roberta:write_roberta",
}


def convert(files: Files, layout: Layout, target: Path, precision: str) -> None:
    try:
        _write(files, layout, target, precision)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ConfigError(
            f"Cannot convert the model in {files.weights.parent}: {cause}. "
            "Name a whole model of this checker's family, or delete that folder if it is a damaged download."
        ) from error


def _write(files: Files, layout: Layout, target: Path, precision: str) -> None:
    config: dict[str, Any] = _read(files.config) | {
        name: _read(path) for name, path in zip(layout.extra, files.extra, strict=True)
    }
    if files.weights.suffix == ".onnx":
        for path in files.side_files():
            shutil.copyfile(path, target / path.name)
        shutil.copyfile(files.weights, target / "model.onnx")
    else:
        writer = layout.writer or WRITERS.get(config["architectures"][0])
        if not writer:
            raise ValueError(f"it is a {config['architectures'][0]}")
        module, _, function = writer.partition(":")
        write = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        with (target / "model.data").open("wb") as weights_file:
            graph = new_graph(weights_file, precision)
            graph.save(write(graph, config, open_weights(files.weights)), target / "model.onnx")
    (target / "tokenizer.json").write_text(
        json.dumps(without_special_tokens(_read(files.tokenizer))), "utf-8"
    )
    (target / "config.json").write_text(json.dumps(config), "utf-8")


def _read(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    return content
