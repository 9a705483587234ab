"""Rows that a tiny model can learn, a tiny chat model, and `vcheck train` run in this process."""

import io
import json
import random
import signal
import string
from contextlib import redirect_stdout

from support.runs import start, wait_until
from vcheck.cli.train import train

TEMPLATE = (
    "{% for turn in messages %}<|{{ turn.role }}|>{{ turn.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def dose_rows(count, **meta):
    """The source has every word of each answer, so that only the model can tell them apart."""
    rng = random.Random(0)
    return [
        {
            "id": f"r{number:03}",
            "dataset": "doses",
            "group": f"g{number // 2}",
            "contexts": [f"The dose of aspirin is {dose} mg daily in patients."],
            "answer": f"The dose is {dose} mg {'in patients' if number % 2 else 'daily'}.",
            "label": number % 2,
            "meta": meta,
        }
        for number, dose in enumerate(rng.sample(range(100, 1000), count))
    ]


def tiny_llama(folder, seed=0):
    import torch
    from tokenizers import Tokenizer, decoders, models
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    letters = Tokenizer(models.BPE({char: number for number, char in enumerate(string.printable)}, []))
    letters.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=letters, eos_token="<|end|>", chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def trained(*args, status=0):
    """The report, if there is one."""
    with redirect_stdout(io.StringIO()) as printed:
        assert train.main([*map(str, args), "--format", "json"], standalone_mode=False) == status
    return json.loads(printed.getvalue() or "null")


def kill_midway(folder, out, *args):
    """Run the real command, and kill it once it has a checkpoint."""
    with start(folder, "train", *args, "--out", out) as process:
        checkpoint = out / "vcheck-checkpoint" / "state.pt"
        try:
            wait_until(lambda: checkpoint.exists() or process.poll() is not None, 200)
        finally:
            process.kill()
        assert process.wait() == -signal.SIGKILL, process.stderr.read()

    import torch

    return torch.load(checkpoint)["done"]
