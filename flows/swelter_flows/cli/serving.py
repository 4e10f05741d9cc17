"""The commands that use registered models on new data, and keep them up to date."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter.errors import StudyError
from swelter_flows.cli.common import Cluster, Sets, StudyFile, print_table
from swelter_flows.cli.models import Model

FORECAST_COLUMNS = "issued lead valid forecast lower upper forecast_temperature observed"


def predict(
    model: Model,
    start: Annotated[
        str | None, typer.Option(help="The first day. [default: the latest that the data allow]")
    ] = None,
    end: Annotated[str | None, typer.Option(help="The last day.")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="STUDY", help="Read this study's data instead.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write every column to this CSV.")] = None,
) -> None:
    """Give the probability of new days and its drivers, or forecast the coming weeks."""
    table = swelter_flows.predict(model, start, end, data=data)
    if "probability" in table:
        print_table(table, 3)
        typer.echo("The drivers are in log-odds: with base_value they add up to about log_odds.")
    else:
        print_table(table[FORECAST_COLUMNS.split()].dropna(axis="columns", how="all"))
        typer.echo("forecast, lower and upper are in K from the normal; temperatures in degC.")
    if out:
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(out, index=False)
        except OSError as error:
            raise StudyError(f"{out}: {error.strerror}.", "Name another file with --out.") from None


def retrain(
    study: StudyFile,
    overrides: Sets = None,
    out: Annotated[
        Path | None, typer.Option(help="The results folder. [default: results/<name>.retrained]")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Train a challenger if the data changed, and promote it unless it is worse."""
    for decision in swelter_flows.retrain(study, overrides or (), out, cluster):
        typer.echo(decision)


def record(study: StudyFile, overrides: Sets = None) -> None:
    """Add the latest forecasts to a study's record, and score those that have been observed."""
    table = swelter_flows.record_forecasts(study, overrides or ())
    squares = ((table["forecast"] - table["observed"]) ** 2).groupby(
        [table[key] for key in ("region", "variant", "model", "lead")], sort=False
    )
    print_table(
        squares.agg(issued="size", scored="count", rmse=lambda s: s.mean() ** 0.5).reset_index()
    )
    typer.echo(f"Record: {table.attrs['folder']}")
