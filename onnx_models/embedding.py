"""Sentence embeddings from an ONNX encoder, pooled by the mean of its token vectors."""

import json
import math

import numpy as np
from numpy.typing import NDArray

from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.checkpoint import Checkpoint, Layout
from vcheck.onnx_models.runtime import RunFailed, Session, choose_device
from vcheck.onnx_models.store import converted
from vcheck.onnx_models.tokenizer import Tokenizer

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
LONGEST_WINDOW = 256
"""The default model has 512 positions, but its makers run it on no more than this."""
_LAYOUT = Layout(weights=("onnx/model.onnx", "model.onnx"))
_ADVICE = "Name the ONNX export of a sentence-embedding model."

Vector = NDArray[np.float64]


def unit(vector: Vector) -> Vector:
    return vector / (float(np.linalg.norm(vector)) or 1.0)


class Embedder:
    """`model` is a folder, an ONNX file or a hub id, which may end in `@` and a commit."""

    def __init__(self, model: str = DEFAULT_MODEL, device: str = "auto") -> None:
        name, _, commit = model.rpartition("@")
        pinned = name and commit.isalnum()
        checkpoint = Checkpoint(name, commit, _LAYOUT) if pinned else Checkpoint(model, None, _LAYOUT)
        try:
            folder, card = converted(checkpoint, "fp32")
        except ConfigError as error:
            raise ConfigError(f"{error} An embedding model's weights must be in ONNX.") from error
        self.name = f"{card.model}@{card.revision[:12]}"
        try:
            config = json.loads((folder / "config.json").read_bytes())
            self.tokenizer = Tokenizer(folder)
            self._session = Session(folder, choose_device(device))
            self._opening, *_, self._closing = self.tokenizer.pair("", "")
        except ConfigError:
            raise
        except Exception as error:  # Neither the tokenizer nor the runtime raises anything narrower.
            raise ConfigError(f"Cannot load the embedding model in {folder}. {_ADVICE}") from error
        # Two positions go to the special tokens, and RoBERTa's family keeps two more for padding.
        self._room: int = min(LONGEST_WINDOW, config.get("max_position_embeddings", math.inf) - 2) - 2
        self._width = config.get("hidden_size") or config.get("dim")
        self._known: dict[str, Vector] = {}

    def embed(self, text: str) -> Vector:
        """A unit vector. A text longer than the model's window is read whole, in equal parts."""
        if text not in self._known:
            ids = np.array(self.tokenizer.ids(text), np.int64)
            parts = np.array_split(ids, max(1, math.ceil(len(ids) / self._room)))
            self._known[text] = unit(np.mean([self._pooled(part.tolist()) for part in parts], axis=0))
        return self._known[text]

    def _pooled(self, ids: list[int]) -> Vector:
        try:
            (states,) = self._session.logits([[self._opening, *ids, self._closing]])
        except RunFailed as error:
            raise ConfigError(f"Cannot embed with {self.name}: {error}. {_ADVICE}") from error
        if states.shape[-1] != (self._width or states.shape[-1]) or not np.isfinite(states).all():
            raise ConfigError(f"What {self.name} puts out is not an embedding. {_ADVICE}")
        # Some exports pool by themselves.
        return unit(np.atleast_2d(states).mean(axis=0, dtype=np.float64))
