"""What both recipes share: the device, the loading of a model, and a loop that resumes exactly."""

import hashlib
import logging
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import transformers

from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.training import Schedule
from vcheck.onnx_models.training.folder import Folder

WARM_UP = 0.1
LEAST_SECONDS_BETWEEN_SAVES = 30
WORK_PER_SAVE = 20
"""A large checkpoint is written less often, so that saving takes a twentieth of the time at most."""

Example = TypeVar("Example")
Progress = Callable[[str, int, int], None]
"""Is told the stage, how much of it is done, and its size."""

log = logging.getLogger("vcheck")
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def choose_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ConfigError("PyTorch finds no CUDA device. Install its CUDA build, or use --device cpu.")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def in_bfloat16(device: str) -> bool:
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def loading(base: str) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except Exception as error:  # transformers passes on whatever its readers and HTTP client raise
        raise ConfigError(
            f"Cannot load {base} for training ({' '.join(str(error).split())[:200]}). "
            "Give --base a model with PyTorch weights, and set HF_TOKEN if it is gated."
        ) from error


@contextmanager
def saving() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # PyTorch and safetensors each have their own for a full disk
        raise OSError(" ".join(str(error).split())[:200]) from error


def batches(count: int, schedule: Schedule) -> Iterator[list[int]]:
    shuffler = random.Random(schedule.seed)
    for _ in range(schedule.epochs):
        order = shuffler.sample(range(count), count)
        for start in range(0, count, schedule.batch_size):
            yield order[start : start + schedule.batch_size]


def accumulate(loss_of: Callable[[Example], torch.Tensor], batch: Sequence[Example]) -> None:
    """The gradient of the batch's mean loss. One row at a time needs no padding, and the least memory."""
    for example in batch:
        torch.autograd.backward(loss_of(example) / len(batch))


def fit(
    model: torch.nn.Module,
    loss_of: Callable[[Example], torch.Tensor],
    examples: Sequence[Example],
    schedule: Schedule,
    folder: Folder,
    progress: Progress,
) -> None:
    """AdamW, at a rate that rises and then falls linearly. The checkpoint holds all its state."""
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(trained.values(), weight_decay=0.0)
    steps = list(batches(len(examples), schedule))
    state: dict[str, Any] = {"start": _fingerprint(model), "examples": len(examples), "done": 0}
    if folder.checkpoint.exists():
        state["done"] = _resume(folder, state, model, optimizer)
        log.info("Resuming after step %d of %d.", state["done"], len(steps))

    warm_up, next_save = math.ceil(WARM_UP * len(steps)), 0.0
    for step in range(state["done"], len(steps)):
        progress("training", step, len(steps))
        torch.manual_seed((schedule.seed + step) % 2**63)
        share = min((step + 1) / warm_up, (len(steps) - step) / (len(steps) - warm_up + 1))
        optimizer.param_groups[0]["lr"] = schedule.learning_rate * share
        try:
            accumulate(loss_of, [examples[index] for index in steps[step]])
            if not torch.nn.utils.clip_grad_norm_(trained.values(), 1.0).isfinite():
                raise ConfigError(f"Step {step + 1} diverged. Lower --learning-rate, with a new --out.")
            optimizer.step()
        except torch.OutOfMemoryError:
            raise ConfigError("The GPU ran out of memory. Train a smaller model, or less of it.") from None
        optimizer.zero_grad()
        state["done"] = step + 1
        if (started := time.monotonic()) >= next_save or state["done"] == len(steps):
            with folder.replacing(folder.checkpoint) as file, saving():
                torch.save(state | {"weights": trained, "optimizer": optimizer.state_dict()}, file)
            took = time.monotonic() - started
            next_save = started + max(LEAST_SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * took)
    progress("training", len(steps), len(steps))


def _resume(
    folder: Folder, state: dict[str, Any], model: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> int:
    try:
        saved = torch.load(folder.checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # of the archive or the unpickler, in many kinds
        raise ConfigError(f"{folder.checkpoint} is damaged. Delete it to train from the start.") from None
    if any(saved[key] != state[key] for key in ("start", "examples")):
        raise ConfigError(
            f"The base model has changed since {folder.checkpoint} was written, or is loaded in another "
            "precision. Delete that file to train from the start."
        )
    model.load_state_dict(saved["weights"], strict=False)
    optimizer.load_state_dict(saved["optimizer"])
    return int(saved["done"])


def _fingerprint(model: torch.nn.Module) -> str:
    """Of a sample of each published tensor: hashing a large model whole would take minutes."""
    digest = hashlib.sha256()
    for name, weight in model.named_parameters():
        if "lora_" not in name:
            digest.update(weight.detach().flatten()[:1024].float().cpu().numpy().tobytes())
    return digest.hexdigest()
