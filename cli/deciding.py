"""What the commands that read scores share: their flags, their input and their way of printing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import click

from vcheck.cli.calling import Command

if TYPE_CHECKING:
    import pandas as pd


class Result(Protocol):
    """Its `str` is a few plain sentences."""

    def to_dict(self) -> dict[str, Any]: ...


scores_argument = click.argument("scores", nargs=-1, type=click.Path(allow_dash=True, readable=False))
labels_option = click.option(
    "--labels",
    multiple=True,
    metavar="FILE",
    help="Labels that came after scoring, as vcheck audit review writes them. Repeatable.",
)


def format_option(*formats: str) -> Callable[[Command], Command]:
    """The first is the default."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(formats),
        default=formats[0],
        show_default=True,
        help="What to print.",
    )


def share_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(
        name, metavar="SHARE", callback=lambda _, __, text: None if text is None else share(text), help=help
    )


def share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter("write a share like 0.1 or 10%") from None


def read_records(scores: tuple[str, ...], labels: tuple[str, ...]) -> "pd.DataFrame":
    """With no SCORES: standard input when that is a pipe or a file, else the default store."""
    from vcheck.cli.terminal import say, show_log
    from vcheck.manifests.score_files import default_store, stdin_is_redirected
    from vcheck.results import read_scores

    show_log()
    if not scores and stdin_is_redirected():
        scores = ("-",)
        say("Reading scores from standard input.")
    elif not scores:
        say(f"Reading the latest run in {default_store()}.")
    return read_scores(*scores, labels=labels)


def print_result(result: Result, output_format: str) -> None:
    import json

    from vcheck.cli.terminal import output, plain

    if output_format == "json":
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    for line in map(plain, str(result).split("\n")):
        # Tables and commands must stay whole, and a pipe gets a sentence to a line.
        if not output.is_terminal or "  " in line or "vcheck " in line:
            click.echo(line.encode())
        else:
            output.print(line)
