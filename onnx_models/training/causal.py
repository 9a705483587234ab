"""Trains a chat model to give several replies per example, each under its own instruction."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models.checkpoint import Checkpoint
from vcheck.onnx_models.training.loop import choose_device, in_bfloat16, loading, saving

LORA_RANK = 16


class Target(NamedTuple):
    ids: torch.Tensor
    """The prompt's tokens, then the reply's."""
    reply_tokens: int

    @property
    def reply(self) -> tuple[int, ...]:
        return tuple(self.ids[-self.reply_tokens :].tolist())


class Student:
    def __init__(self, base: str, *, full: bool, seed: int, device: str) -> None:
        self.device = choose_device(device)
        self._mixed = in_bfloat16(self.device)
        # Small updates would vanish in bfloat16, so only frozen weights are kept in it.
        dtype = torch.bfloat16 if self._mixed and not full else torch.float32
        source = Checkpoint(base).path or base
        with loading(base):
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            if not self.tokenizer.chat_template:
                raise ConfigError(f"{base} has no chat template. Give --base an instruction-tuned model.")
            self.target([{"role": role, "content": "?"} for role in ("system", "user")], "!")
            model: Any = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
            self.model = model.to(self.device)
        self.window: float = getattr(self.model.config, "max_position_embeddings", math.inf)
        if self.device == "cuda" and self.model.supports_gradient_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})
        if not full:
            torch.manual_seed(seed)
            lora = LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules="all-linear")
            self.model = get_peft_model(self.model, lora)
        self.model.train()

    def target(self, chat: Sequence[Mapping[str, str]], reply: str) -> Target:
        """The prompt is tokenised alone, as a server does it. The reply includes the end of its turn."""
        render = self.tokenizer.apply_chat_template
        prompt = render(list(chat), add_generation_prompt=True, tokenize=False)
        whole = render([*chat, {"role": "assistant", "content": reply}], tokenize=False)
        said = whole[len(prompt) :].rstrip() if whole.startswith(prompt) else reply + self.tokenizer.eos_token
        asked, answered = (self.tokenizer.encode(text, add_special_tokens=False) for text in (prompt, said))
        return Target(torch.tensor(asked + answered, dtype=torch.int32), len(answered))

    def loss(self, targets: Iterable[Target]) -> torch.Tensor:
        """Averaged within each reply first, so that a long rationale does not drown a bare label."""
        losses = [torch.nn.functional.cross_entropy(*self._predict(target)) for target in targets]
        return torch.stack(losses).mean()

    def measure(self, target: Target) -> tuple[float, bool]:
        """The loss, and whether greedy decoding would write exactly this reply."""
        self.model.eval()
        with torch.no_grad():
            logits, wanted = self._predict(target)
        self.model.train()
        return torch.nn.functional.cross_entropy(logits, wanted).item(), logits.argmax(-1).equal(wanted)

    def merge(self) -> None:
        if isinstance(self.model, PeftModel):
            self.model = self.model.merge_and_unload()

    @saving()
    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _predict(self, target: Target) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits for the reply's tokens, and those tokens."""
        ids, size = target.ids.to(self.device, torch.long), target.reply_tokens
        with torch.autocast(self.device, torch.bfloat16, enabled=self._mixed):
            logits = self.model(input_ids=ids[None, :-1], logits_to_keep=size, use_cache=False).logits
        return logits[0, -size:].float(), ids[-size:]
