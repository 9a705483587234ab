"""Examples that ship with vcheck: a manifest, and a fictional guideline with questions for the probe.

Their text is model-written and model-labelled. It is an illustration only: not a benchmark, and not
medical advice. About half of the manifest's answers say, on purpose, what their passages don't, and many
are false.
"""

from pathlib import Path

from vcheck.manifests.errors import InputError, suggestion


def example_path(name: str, suffix: str = ".jsonl") -> Path:
    """The bundled file of that name and kind."""
    examples = {path.stem: path for path in Path(__file__).parent.glob(f"*{suffix}")}
    if name not in examples:
        raise InputError(f"There is no bundled example named '{name}'. {suggestion(name, examples)}")
    return examples[name]
