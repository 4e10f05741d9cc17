"""``swelter ui``."""

import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

import swelter_flows
from swelter.util.console import stderr


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="MLflow's port.")] = 5000,
    prefect_port: Annotated[int, typer.Option(min=0, max=65535, help="Prefect's port.")] = 4200,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
) -> None:
    """Open MLflow's and Prefect's pages on this machine, until Ctrl-C."""
    stderr.print("Starting. Ctrl-C stops it.")
    with suppress(KeyboardInterrupt), swelter_flows.open_ui(port, prefect_port) as pages:
        typer.echo(f"Studies, runs and reports:  {pages.mlflow}/#/experiments")
        typer.echo(f"Models and their members:   {pages.mlflow}/#/models")
        typer.echo(f"Flows and their tasks:      {pages.prefect}")
        if browser:
            webbrowser.open(f"{pages.mlflow}/#/experiments")
        pages.wait()
