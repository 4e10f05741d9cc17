"""Arguments and output that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as training.members=5."),
]
Out = Annotated[Path | None, typer.Option(help="The results folder. [default: results/<name>]")]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="WHERE",
        help="Compute on Dask: local:N, a scheduler's tcp://HOST:PORT, or a Slurm cluster file. "
        "[default: SWELTER_CLUSTER]",
    ),
]
TrustData = Annotated[
    bool,
    typer.Option("--trust-data", help="Go on with data that are far beyond the training data."),
]


def print_table(table: pd.DataFrame, digits: int = 2) -> None:
    """Print a table to stdout as aligned plain text."""
    from swelter.tables import format_table

    typer.echo(format_table(table, digits))
