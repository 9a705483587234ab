"""What the commands that call models share: their flags, their progress and their account of the calls."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from vcheck.workbench import Workbench

Result = TypeVar("Result")
Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--config", metavar="FILE", help="The configuration file.  [default: ./vcheck.toml]"),
    click.option(
        "--store", metavar="DIR", help="Where results go.  [default: $VCHECK_STORE or ./vcheck-scores]"
    ),
    click.option("--budget", type=float, metavar="USD", help="Spend no more than this in this run."),
    click.option(
        "--concurrency",
        type=click.IntRange(1),
        metavar="N",
        help="Calls in flight per remote or custom checker.",
    ),
    click.option(
        "--device",
        type=click.Choice(["auto", "cuda", "cpu"]),
        default="auto",
        show_default=True,
        help="Where local models run.",
    ),
)


def calling_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_workbench(options: dict[str, Any]) -> "Workbench":
    """Made from the flags of `calling_options`, which leave `options`."""
    from vcheck.cli.terminal import show_log
    from vcheck.workbench import Workbench

    show_log()
    names = ("config", "store", "budget", "concurrency", "device")
    return Workbench(**{name: options.pop(name) for name in names})


def run_on(bench: "Workbench", work: Callable[["Workbench"], Awaitable[Result]]) -> Result:
    """Do the work under a progress display, then say what was called and spent."""
    import anyio

    from vcheck.cli.tally_view import desk_progress, print_account, transient
    from vcheck.cli.terminal import say
    from vcheck.manifests.errors import CheckerStopped

    try:
        with transient(lambda: desk_progress(bench.desks)):
            result = anyio.run(bench.run, work)
    except (KeyboardInterrupt, CheckerStopped) as stop:
        if any(desk.tally.done > desk.tally.unfinished for desk in bench.desks.values()):
            say("The replies so far are cached. Run the same command again to continue.")
        if isinstance(stop, KeyboardInterrupt):
            raise
        # The lane has said why.
        raise click.exceptions.Exit(2 if type(stop) is CheckerStopped else 1) from None
    print_account(bench)
    return result
