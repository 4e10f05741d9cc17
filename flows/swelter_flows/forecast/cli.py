"""The commands about a forecast study's record."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter_flows.arguments import Sets, StudyFile, TrustData

Only = Annotated[str | None, typer.Option(help="Only this one. [default: all]")]


def record(study: StudyFile, overrides: Sets = None, trust_data: TrustData = False) -> None:
    """Add the latest forecasts to a study's record, and score those that have been observed."""
    # Here, so that `swelter --help` does not wait for the science to load.
    from swelter.forecast.issuing.bulletin import Bulletin
    from swelter.forecast.issuing.record import read_latest
    from swelter.forecast.steps import now

    table = swelter_flows.record_forecasts(study, overrides or (), trust_data=trust_data)
    folder = Path(table.attrs["folder"])
    variants = read_latest(folder).groupby("variant", sort=False)
    for variant, rows in variants:
        label = f"{variant}: " if len(variants) > 1 else ""
        typer.echo(f"{label}{Bulletin.of(rows, now().date())}\n")
    typer.echo(f"The record holds {len(table):,} forecasts, {table['scored'].sum():,} scored.")
    typer.echo(f"Record and bulletin.html: {folder}")


def retract(
    study: StudyFile,
    issued: Annotated[str, typer.Argument(help="The day of issue, as in 2026-07-06.")],
    reason: Annotated[str, typer.Option(help="What was wrong. It is kept in the record.")],
    region: Only = None,
    variant: Only = None,
    model: Only = None,
    overrides: Sets = None,
) -> None:
    """Withdraw recorded forecasts from the record's score. They stay in it, marked."""
    withdrawn = swelter_flows.retract_forecasts(
        study, issued, reason, overrides or (), region=region, variant=variant, model=model
    )
    typer.echo(f"Retracted {len(withdrawn):,} forecasts issued on {issued}.")
