"""`vcheck train`: fine-tune a checker on labelled rows."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vcheck.cli.calling import calling_options, run_on, take_workbench
from vcheck.cli.convert import reading_options

EXIT_STATUS = """\b
Exit status:
  0    the model is trained and measured
  1    some rows could not be read, or verdicts are missing and a rerun continues
  2    it could not start
  130  interrupted; a rerun continues from the checkpoint"""


def _share_or_test(_: click.Context, __: click.Parameter, value: str) -> float | str:
    try:
        if value == "test" or 0 < float(value) < 1:
            return value if value == "test" else float(value)
    except ValueError:
        pass
    raise click.BadParameter(f"'{value}'. Write a share such as 0.2, or test.")


def _positive(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("it must be a number over 0.")
    return value


def _count(flag: str, default: int | None, help: str, least: int = 1) -> Callable[..., Any]:
    return click.option(
        flag, type=click.IntRange(least), default=default, show_default=True, metavar="N", help=help
    )


def _shared_options(command: Callable[..., int]) -> Callable[..., int]:
    options = (
        click.argument("manifests", nargs=-1, required=True, metavar="MANIFEST... | -"),
        click.option(
            "--out",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            metavar="DIR",
            help="A new folder for the model, or that of a run to resume.",
        ),
        click.option(
            "--hold-out",
            default="0.2",
            show_default=True,
            callback=_share_or_test,
            metavar="SHARE|test",
            help="The share of groups kept for measuring, or the manifests' test split.",
        ),
        click.option("--only", multiple=True, metavar="DATASET", help="Train on this alone. Repeatable."),
        _count("--epochs", 1, "Passes over the rows."),
        _count("--batch-size", 8, "Rows to a step."),
        click.option(
            "--learning-rate",
            type=float,
            callback=_positive,
            metavar="RATE",
            help="At its peak.  [default: 3e-5 for nli, 1e-4 for causal, 1e-5 with --full]",
        ),
        _count("--seed", 0, "Of the rows' order and the adapters.", least=0),
        click.option("--format", type=click.Choice(["table", "json"]), default="table", show_default=True),
        reading_options,
        calling_options,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.group(short_help="Fine-tune a checker on labelled or synthetic rows.")
def train() -> None:
    """Fine-tune a checker, and measure it on held-out rows before and after. Needs the extra `train`."""


@train.command(short_help="Fine-tune the encoder of the nli checker.", epilog=EXIT_STATUS)
@click.option("--base", default="nli", show_default=True, metavar="CHECKER", help="An nli checker.")
@_count("--layers", None, "Train only the top N layers, which is quicker than all.")
@_shared_options
def nli(base: str, layers: int | None, **options: Any) -> int:
    """Fine-tune the encoder of an nli checker. The result runs as: vcheck score -c nli/DIR"""
    return _train(options, 3e-5, lambda run: run.nli(base=base, layers=layers))


@train.command(
    short_help="Train a chat model to give verdicts, with and without reasoning.", epilog=EXIT_STATUS
)
@click.option(
    "--base",
    default="meta-llama/Llama-3.1-8B-Instruct",
    show_default=True,
    metavar="MODEL",
    help="A hub id or a folder.",
)
@click.option("--teacher", metavar="CHECKER", help="The chat model that writes missing reasoning.")
@click.option(
    "--targets",
    type=click.Choice(["both", "direct", "reasoning"]),
    default="both",
    show_default=True,
    help="The bare verdict, reasoning that ends on it, or both.",
)
@click.option("--full", is_flag=True, help="Train every weight, and not LoRA adapters.")
@_count("--max-tokens", 4096, "Longer rows are dropped and counted.")
@_shared_options
def causal(**options: Any) -> int:
    """Train a chat model by the multi-task recipe of ClearCheck, into a folder that a server can load."""
    own = {name: options.pop(name) for name in ("base", "teacher", "targets", "full", "max_tokens")}
    return _train(options, 1e-5 if own["full"] else 1e-4, lambda run: run.causal(**own))


def _train(options: dict[str, Any], usual_rate: float, recipe: Callable[[Any], dict[str, Any] | None]) -> int:
    from vcheck.cli.train_view import StageDisplay, print_report, print_use
    from vcheck.manifests.reader import ManifestReader
    from vcheck.manifests.sources import open_sources
    from vcheck.onnx_models.training import Schedule, require_extra
    from vcheck.studies.training import Run
    from vcheck.studies.training_rows import split_rows

    require_extra()
    bench = take_workbench(options)
    reader = ManifestReader(
        open_sources(options["manifests"]), map=options["map"], label_means=options["label_means"]
    )
    split = split_rows((row for _, row in reader), options["hold_out"], options["only"])
    options["learning_rate"] = options["learning_rate"] or usual_rate
    schedule = Schedule(**{name: options[name] for name in Schedule.__struct_fields__})
    with StageDisplay() as display:
        report = recipe(
            Run(
                split=split,
                out=options["out"],
                schedule=schedule,
                bench=bench,
                call=lambda work: run_on(bench, work),
                progress=display.show,
            )
        )
    if report is None:
        return 1
    if options["format"] == "json":
        click.echo(json.dumps(report, indent=2, allow_nan=False))
    else:
        print_report(report)
    print_use(report, options["out"])
    return 1 if reader.bad_rows else 0
