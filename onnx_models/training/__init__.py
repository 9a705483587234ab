"""Fine-tuning. Only `loop`, `causal` and `encoder` import the packages of the extra `train`."""

from importlib.util import find_spec

import msgspec

from vcheck.manifests.errors import ConfigError


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int


def require_extra() -> None:
    if missing := [name for name in ("torch", "transformers", "peft") if not find_spec(name)]:
        raise ConfigError(
            f"Training needs {', '.join(missing)}. In vcheck's checkout, run: pip install '.[train]'"
        )
