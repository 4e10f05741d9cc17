"""The commands about plugins."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import swelter_flows

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List the installed plugins, their packages and their options."""
    if context.invoked_subcommand:
        return
    from swelter.extension.catalogue import HOOKS, Catalogue
    from swelter.study.reference import describe_options, summary

    catalogue = Catalogue()
    for protocol in HOOKS:
        typer.secho(protocol.kind, bold=True)
        for entry in catalogue.installed:
            if entry.plugin.kind == protocol.kind:
                origin = f"{entry.package} {entry.version}"
                typer.echo(f"  {entry.plugin.name} ({origin}): {summary(entry.plugin)}")
                for option in describe_options(entry.plugin):
                    typer.echo(f"      {option.name} [{option.default}] {option.meaning}".rstrip())
    for broken in catalogue.disabled:
        typer.echo(f"disabled: {broken.name} ({broken.package}): {broken.reason}")


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="What study files will write after `use`.")],
    kind: Annotated[
        str, typer.Option(help="source, land, architecture, explainer, forecaster or reducer.")
    ],
    folder: Annotated[Path | None, typer.Option(help="[default: swelter-<name>]")] = None,
) -> None:
    """Write a package with one working plugin and its test."""
    written = swelter_flows.new_plugin(name, kind, folder)
    typer.echo(
        f"Wrote {written}. Install it: pip install -e {shlex.quote(str(written.absolute()))}"
    )


@app.command()
def check(
    name: Annotated[str, typer.Argument(help="An installed plugin.")],
    options: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One of its options.")
    ] = None,
) -> None:
    """Run the contract checks that the built-in plugins pass."""
    for promise in swelter_flows.check_installed_plugin(name, options or ()):
        typer.echo(f"passed  {promise}")
