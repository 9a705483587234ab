"""The `vcheck` command. Command files import only click until they run, which keeps `--help` quick."""

import gc
import os
import sys

import click

from vcheck import __version__
from vcheck.cli.audit import audit
from vcheck.cli.checkers import checkers
from vcheck.cli.convert import convert
from vcheck.cli.data import data
from vcheck.cli.fit import fit
from vcheck.cli.flag import flag
from vcheck.cli.merge import merge
from vcheck.cli.models import models
from vcheck.cli.probe import probe
from vcheck.cli.rate import rate
from vcheck.cli.recommend import recommend
from vcheck.cli.score import score
from vcheck.cli.stats import stats
from vcheck.cli.synth import synth
from vcheck.cli.train import train
from vcheck.manifests.errors import VcheckError

SECTIONS: dict[str, list[click.Command]] = {
    "Check answers": [flag, score, merge, convert, checkers, models],
    "Decide": [stats, recommend, fit, rate],
    "Labels, data and models": [audit, data, synth, train, probe],
}


class _Sections(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:<{width}}", each.get_short_help_str()) for each in commands]
                )


@click.group(
    cls=_Sections,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="To try it: vcheck flag example:medical",
)
@click.version_option(__version__, prog_name="vcheck")
def vcheck() -> None:
    """Find the RAG answers that say what their sources don't, and the checker to trust with that."""


def main() -> None:
    # Imports and rows make many objects and few cycles: by default a sixth of the CPU goes on seeking them.
    gc.set_threshold(50_000, 20, 20)
    try:
        status = vcheck.main(prog_name="vcheck", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = 2
    except VcheckError as error:
        click.echo(f"Error: {error}", err=True)
        status = 2
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    if status == 130:
        # All is saved by now, and Python would wait for a thread that is stuck in the user's function.
        os._exit(status)
    gc.freeze()
    sys.exit(status)
