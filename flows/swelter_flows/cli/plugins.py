"""The commands about plugins."""

import inspect

import typer

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List the installed plugins, their packages and their options."""
    if context.invoked_subcommand:
        return
    from swelter.extension.catalogue import HOOKS, Catalogue
    from swelter.study.reference import describe_options

    catalogue = Catalogue()
    for protocol in HOOKS:
        typer.secho(protocol.kind, bold=True)
        for entry in catalogue.installed:
            if entry.plugin.kind == protocol.kind:
                summary = (inspect.getdoc(entry.plugin) or "").partition("\n")[0]
                typer.echo(f"  {entry.plugin.name} ({entry.package} {entry.version}): {summary}")
                for option in describe_options(entry.plugin):
                    typer.echo(f"      {option.name} [{option.default}] {option.meaning}".rstrip())
    for broken in catalogue.disabled:
        typer.echo(f"disabled: {broken.name} ({broken.package}): {broken.reason}")
