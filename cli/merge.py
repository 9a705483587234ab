"""`vcheck merge`: join the stores of a sharded run."""

from pathlib import Path

import click


@click.command(short_help="Join the shards of a run into one store.")
@click.argument("stores", nargs=-1, metavar="[STORE]...", type=click.Path(path_type=Path))
@click.option(
    "--store",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where the result goes.  [default: $VCHECK_STORE or ./vcheck-scores]",
)
def merge(stores: tuple[Path, ...], store: Path | None) -> int:
    """Join what `vcheck score --shard` left in each STORE, as if it had been one run.

    Caches, spend and scores files are merged, and the shards stay as they are. Merging again does no harm.
    With no STORE, the shards are looked for in --store.

    \b
    Exit status:
      0  every record is final
      1  merged, but some records are errors or were skipped
      2  a shard is missing, or they do not fit together
    """
    import shlex

    from vcheck.cli.formats import counted, dollars
    from vcheck.cli.terminal import say, show_log
    from vcheck.engine.merging import merge_stores
    from vcheck.manifests.score_files import default_store

    show_log()
    target = store or default_store()
    merged = merge_stores(stores or [target], target)
    for folder, count in merged.shards.items():
        say(f"Merged {counted(count, 'shard')} into {folder}.")
    spend = f"Spent {dollars(merged.spent_usd)} in this store."
    if not merged.shards:
        say(f"Found no shards, so only the caches were merged into {target}. {spend}")
        return 0
    say(f"{counted(merged.statuses.total(), 'record')}. {spend}")
    if unfinished := merged.statuses["error"] + merged.statuses["skipped"]:
        say(f"Errors or skipped: {unfinished:,}. Run their shards again, then merge again.", "yellow")
        return 1
    say(f"Next: vcheck stats {shlex.quote(str(target))}", "dim")
    return 0
