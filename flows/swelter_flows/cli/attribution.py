"""The commands that interpret registered attribution models."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter_flows.attribution.kind import format_shares


def event(
    model: Annotated[str, typer.Argument(help="NAME, NAME@ALIAS or NAME/VERSION.")],
    start: Annotated[str, typer.Argument(help="The first day, as 2003-08-01.")],
    end: Annotated[str, typer.Argument(help="The last day.")],
    data: Annotated[Path | None, typer.Option(help="A study file whose data to read.")] = None,
    out: Annotated[Path | None, typer.Option(help="[default: results/<model>.<start>]")] = None,
) -> None:
    """Explain one heatwave with a registered model, without retraining."""
    typer.echo(f"Case study: {swelter_flows.event(model, start, end, data=data, out=out)}")


def compare(
    models: Annotated[list[str], typer.Argument(help="NAME, NAME@ALIAS or NAME/VERSION.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("results/comparison"),
) -> None:
    """Say which conclusions are robust across registered runs."""
    results = swelter_flows.compare(models, out=out)
    typer.echo(format_shares(results))
    typer.echo(f"Comparison: {results.folder / 'comparison.html'}")
