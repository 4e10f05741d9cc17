"""The commands about a forecast study's record."""

import typer

import swelter_flows
from swelter_flows.cli.common import Sets, StudyFile, print_table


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
