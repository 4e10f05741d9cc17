"""``swelter fetch``."""

from typing import Annotated

import typer

import swelter_flows
from swelter_flows.arguments import Sets, StudyFile


def fetch(
    study: StudyFile,
    overrides: Sets = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="State the size and time, and download nothing.")
    ] = False,
) -> None:
    """Download the data that a study needs, and whatever is new or was preliminary."""
    from swelter_flows.api.fetch import total

    downloads = swelter_flows.fetch(study, overrides or (), dry_run=dry_run)
    if not downloads:
        typer.echo("Nothing to download.")
    elif dry_run:
        typer.echo("\n".join([*map(str, downloads), total(downloads)]))
    else:
        typer.echo("\n".join(f"Fetched {each.provider}: {each.contents}." for each in downloads))
