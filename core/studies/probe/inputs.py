"""The probe's input files: the guideline, and tables whose every row must be right before it starts."""

from collections.abc import Callable, Sequence
from typing import Any

from vcheck.manifests.cells import column_key
from vcheck.manifests.documents import read_document
from vcheck.manifests.errors import InputError
from vcheck.manifests.examples import example_path
from vcheck.manifests.rows import BadRow
from vcheck.manifests.sources import EXAMPLE_PREFIX, open_sources
from vcheck.studies.probe.spans import Searchable

MOST_FAULTS = 10

Fields = dict[str, Any]


def read_guideline(name: str) -> Searchable:
    return Searchable(read_document(_located(name, ".md")))


def read_table(name: str, take: Callable[[Fields], None]) -> None:
    """Give `take` each row's filled cells. The `BadRow`s that it raises are reported together."""
    (source,) = open_sources(_located(name, ".csv"))
    faults = []
    for line, entry in source.entries():
        try:
            if not isinstance(entry, dict):
                raise entry if isinstance(entry, BadRow) else BadRow("this is no object. Write one per line.")
            take({column_key(key): value for key, value in entry.items() if value not in (None, "", [])})
        except BadRow as fault:
            faults.append(f"{source.name}, line {line}: {fault}")
    refuse(faults)


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = [f"... and {len(faults) - MOST_FAULTS} more."] * (len(faults) > MOST_FAULTS)
        raise InputError("\n".join([*faults[:MOST_FAULTS], *more]))


def as_text(value: Any, name: str) -> str:
    """A spreadsheet turns some text into numbers and truth values."""
    if isinstance(value, list | dict):
        raise BadRow(f'"{name}" holds a list or an object. Make it text.')
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def required(fields: Fields, name: str) -> str:
    if not (text := as_text(fields.get(name), name)):
        raise BadRow(f'there is no "{name}". Fill it in, or give its column that name.')
    return text


def _located(name: str, suffix: str) -> str:
    example = name.removeprefix(EXAMPLE_PREFIX)
    return name if example == name else str(example_path(example, suffix))
