"""The commands that use registered models on new data, and keep them up to date."""

from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter.errors import StudyError
from swelter.kinds import kind_named
from swelter_flows.cli.common import Cluster, Sets, StudyFile
from swelter_flows.cli.models import Model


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
    value: Annotated[
        list[float] | None,
        typer.Option(help="For a model of extremes: a value to rate, in degC. Repeatable."),
    ] = None,
) -> None:
    """Ask a registered model about new days: their drivers, their rarity, or the coming weeks."""
    options = {"value": value} if value else {}
    table = swelter_flows.predict(model, start, end, data=data, **options)
    typer.echo(kind_named(table.attrs["kind"]).format_prediction(table))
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
