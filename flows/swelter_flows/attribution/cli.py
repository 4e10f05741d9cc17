"""The commands that interpret registered attribution models."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter_flows.arguments import TrustData
from swelter_flows.attribution.kind import format_shares


def event(
    model: Annotated[str, typer.Argument(help="NAME, NAME@ALIAS or NAME/VERSION.")],
    start: Annotated[str, typer.Argument(help="The first day, as 2003-08-01.")],
    end: Annotated[str, typer.Argument(help="The last day.")],
    data: Annotated[Path | None, typer.Option(help="A study file whose data to read.")] = None,
    out: Annotated[Path | None, typer.Option(help="[default: results/<model>.<start>]")] = None,
    trust_data: TrustData = False,
) -> None:
    """Give the degrees that each driver added to some days, from a registered model."""
    from swelter.attribution.report.event_page import event_answers

    page = swelter_flows.event(model, start, end, data=data, out=out, trust_data=trust_data)
    for answer in event_answers(page.with_name("event.nc")):
        typer.echo(answer.headline)
    typer.echo(f"Case study: {page}")


def compare(
    models: Annotated[list[str], typer.Argument(help="NAME, NAME@ALIAS or NAME/VERSION.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("results/comparison"),
) -> None:
    """Say which conclusions are robust across registered runs."""
    results = swelter_flows.compare(models, out=out)
    typer.echo(format_shares(results))
    typer.echo(f"Comparison: {results.folder / 'comparison.html'}")
