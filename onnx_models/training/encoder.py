"""Fine-tunes the model of an `nli` checker on the very pairs that it reads, and the doubt that it derives."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoModelForSequenceClassification

from vcheck.manifests.hub import download
from vcheck.manifests.rows import Row
from vcheck.manifests.sentences import sentences_of
from vcheck.onnx_models.claims import claims_of
from vcheck.onnx_models.doubt import NEUTRAL_WEIGHT
from vcheck.onnx_models.nli import NliChecker, Pair
from vcheck.onnx_models.training.loop import choose_device, loading, saving

FILES = (("config.json",), ("tokenizer.json",), ("model.safetensors", "pytorch_model.bin"))


class Bag(NamedTuple):
    """Pairs of which either none is unsupported (label 0), or at least one (label 1)."""

    pairs: list[Pair]
    label: int


def bags_of(checker: NliChecker, row: Row) -> list[Bag]:
    """All that the labels say of a row's claims, and no more. `checker` is prepared."""
    claims = claims_of(sentences_of(row.text), row.text.question)
    pairs, _ = checker.pairs(row.text, claims)
    labels = row.sentence_labels or [None] * len(claims)
    if row.label == 0:
        labels = [0] * len(claims)
    elif all(label == 0 for label in labels):
        return []  # one of them is wrong

    def marked(label: int | None) -> list[list[Pair]]:
        return [pairs[claim] for claim, own in zip(claims, labels, strict=True) if claim and own == label]

    bags = [Bag(own, 1) for own in marked(1)]
    bags.append(Bag([pair for own in marked(0) for pair in own], 0))
    if row.label == 1 and 1 not in labels:
        bags.append(Bag([pair for own in marked(None) for pair in own], 1))
    return [bag for bag in bags if bag.pairs]


class Encoder:
    def __init__(self, checker: NliChecker, layers: int | None, device: str) -> None:
        """The head and the top `layers` are trained; with None, all but the embeddings."""
        self._checker, self.device = checker, choose_device(device)
        name = checker.settings.model
        with loading(name):
            self._source = checker.checkpoint.path or download(name, checker.identity["revision"], FILES)
            self.model = AutoModelForSequenceClassification.from_pretrained(self._source, dtype=torch.float32)
        # No dropout: the worst claim must be the one that the checker would find.
        self.model.to(self.device).eval()
        body = self.model.base_model.requires_grad_(False)
        body.encoder.layer[-(layers or 0) :].requires_grad_(True)
        # With the offset inside the weights, the trained folder needs no settings.
        head = getattr(self.model.classifier, "out_proj", self.model.classifier)
        head.bias.data[checker.classes["entailment"]] += checker.settings.offset

    def doubt(self, pair: Pair) -> torch.Tensor:
        """As `NliChecker` has it, but differentiable."""
        logits: torch.Tensor = self.model(torch.tensor([pair.ids], device=self.device)).logits[0]
        by_class = {name: logits[index] for name, index in self._checker.classes.items()}
        entailed = by_class.pop("entailment")
        if self._checker.three_way:
            against = torch.lerp(by_class["contradiction"], by_class["neutral"], NEUTRAL_WEIGHT)
        else:
            against = torch.stack(list(by_class.values())).logsumexp(0)
        return against - entailed + pair.novelty

    def loss(self, bags: Sequence[Bag]) -> torch.Tensor:
        """An answer is flagged exactly when its worst claim is, so that claim stands for its bag."""
        doubts = torch.stack([self.doubt(self._worst(bag.pairs)) for bag in bags])
        labels = doubts.new_tensor([bag.label for bag in bags])
        return torch.nn.functional.binary_cross_entropy_with_logits(doubts, labels)

    @saving()
    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        shutil.copyfile(self._source / "tokenizer.json", folder / "tokenizer.json")

    def _worst(self, pairs: list[Pair]) -> Pair:
        with torch.no_grad():
            return pairs[0] if len(pairs) == 1 else max(pairs, key=lambda pair: self.doubt(pair).item())
