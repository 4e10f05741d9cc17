"""``swelter fetch``."""

from pathlib import Path
from typing import Annotated

import typer


def fetch(
    study: Annotated[Path, typer.Argument(help="The study file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the study."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="State the size, and download nothing.")
    ] = False,
) -> None:
    """Download the data that a study needs, and whatever is new or was preliminary."""
    from swelter_flows import fetching

    downloads = fetching.fetch(study, overrides or (), dry_run=dry_run)
    if not downloads:
        typer.echo("Nothing to download.")
    elif dry_run:
        typer.echo("\n".join([*map(str, downloads), fetching.total(downloads)]))
    else:
        typer.echo("\n".join(f"Fetched {each.provider}: {each.contents}." for each in downloads))
