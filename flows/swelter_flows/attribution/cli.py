"""The commands that interpret registered attribution models."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows


def compare(
    models: Annotated[list[str], typer.Argument(help="NAME, NAME@ALIAS or NAME/VERSION.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("results/comparison"),
) -> None:
    """Say which conclusions are robust across registered runs."""
    results = swelter_flows.compare(models, out=out)
    from swelter_flows.attribution.kind import format_shares  # slow, and not needed for --help

    typer.echo(format_shares(results))
    typer.echo(f"Comparison: {results.folder / 'comparison.html'}")
