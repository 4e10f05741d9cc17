"""``swelter models``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.filesize import decimal

import swelter_flows
from swelter.errors import RegistryError
from swelter.installed_kinds import load_kind
from swelter.versions import Version

if TYPE_CHECKING:
    from swelter_flows.api.models import Pruned

app = typer.Typer(help="Browse and manage the registered models.", no_args_is_help=True)

Model = Annotated[str, typer.Argument(help="NAME for its champion, NAME@ALIAS or NAME/VERSION.")]
StudyName = Annotated[str | None, typer.Argument(help="Only the study of this name.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
def list_models(study: StudyName = None, as_json: Json = False) -> None:
    """List every version of the registered models."""
    versions = swelter_flows.list_models(study)
    if as_json:
        typer.echo(_as_json([each.as_dict() for each in versions]))
        return
    if not versions:
        typer.echo("No models. `swelter run` registers some; SWELTER_HOME says where.")
        return
    rows = [("name", "version", "alias", "registered", "test years", "skill"), *map(_row, versions)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
def show(model: Model, as_json: Json = False) -> None:
    """Show a version's skill, shares, members, data and lineage."""
    import pandas as pd

    about = swelter_flows.show_model(model)
    if as_json:
        typer.echo(_as_json(about))
        return
    known_as = f" ({', '.join(about['aliases'])})" if about["aliases"] else ""
    typer.echo(f"{about['name']} version {about['version']}{known_as}\n")
    for name in about["tables"]:
        typer.echo(load_kind(about["kind"]).format_model_table(name, pd.DataFrame(about[name])))
    for label, text in _facts(about).items():
        if text:
            typer.echo(f"{label + ':':<12}{str(text).replace(chr(10), chr(10) + ' ' * 12)}")


@app.command()
def promote(
    model: Annotated[
        str, typer.Argument(help="NAME for its challenger, NAME@previous or NAME/VERSION.")
    ],
) -> None:
    """Make a version the champion. Promoting an earlier one rolls back."""
    served = swelter_flows.promote(model)
    state = "now" if served.new else "already"
    typer.echo(f"{served.name} version {served.version} is {state} the champion.")


@app.command()
def export(
    model: Model,
    out: Annotated[Path | None, typer.Option(help="[default: <name>.v<version>.zip]")] = None,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Add the tables that hold the observations.")
    ] = False,
) -> None:
    """Write a version, with its results, methods and citations, as one portable file."""
    typer.echo(swelter_flows.export_model(model, out, with_data=with_data))


@app.command("import")
def import_bundle(bundle: Annotated[Path, typer.Argument(help="What `export` wrote.")]) -> None:
    """Register the models of a bundle. No code in it is run."""
    for model in swelter_flows.import_model(bundle):
        state = "Imported" if model.new else "Already imported"
        typer.echo(f"{state}: {model.name} version {model.version} {model.alias}".rstrip())


@app.command()
def pin(
    model: Model,
    reason: Annotated[str, typer.Option(help="Such as the paper that rests on it.")] = "",
) -> None:
    """Keep a version, so that it is never pruned."""
    typer.echo(f"Pinned {swelter_flows.pin(model, reason)}.")


@app.command()
def unpin(model: Model) -> None:
    """Let a version be pruned again."""
    typer.echo(f"Unpinned {swelter_flows.unpin(model)}.")


@app.command()
def prune(
    study: StudyName = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before removing.")] = False,
) -> None:
    """Remove the versions that nothing refers to, and the stage cache that nothing needs."""
    planned = swelter_flows.prune(study, dry_run=True)
    for version, reason in planned.spared.items():
        typer.echo(f"Keeping {version}: {reason}")
    if dry_run or (planned.versions and not yes):
        _print_pruned(planned, "Would remove")
        if dry_run:
            return
        try:
            agreed = typer.confirm("Remove them for good?")
        except typer.Abort:  # nobody is there to answer
            agreed = False
        if not agreed:
            raise RegistryError("nothing was removed.", "To remove without being asked, add --yes.")
    _print_pruned(swelter_flows.prune(study, only=planned.versions), "Removed")


def _print_pruned(pruned: Pruned, removed: str) -> None:
    for version in pruned.versions:
        typer.echo(f"{removed} {version}")
    typer.echo(
        f"{removed} {decimal(pruned.registry_bytes)} of the registry and "
        f"{decimal(pruned.cache_bytes)} of the stage cache. A file that is shared counts each time."
    )


def _as_json(value: Any) -> str:
    from pydantic_core import to_json

    return to_json(value, indent=2, inf_nan_mode="strings").decode()  # JSON has no infinity


def _row(version: Version) -> tuple[str, ...]:
    skill = load_kind(version.kind).format_scores(version.scores)
    alias = ", ".join(version.aliases) or "-"
    return (
        version.name,
        str(version.version),
        alias,
        version.registered[:10],
        version.test_years,
        skill,
    )


def _facts(about: dict[str, Any]) -> dict[str, Any]:
    lineage = about["lineage"]
    decision, packages = lineage["decision"], lineage["packages"]
    return {
        "Members": about["members"],
        "Days": f"{about['first_day']} to {about['last_day']}",
        "Years": "\n".join(f"{use} {', '.join(spans)}" for use, spans in about["years"].items()),
        "Inputs": "\n".join(f"{sha[:12]} {path}" for path, sha in lineage["inputs"].items()),
        "Plugins": ", ".join(plugin["name"] for plugin in lineage["plugins"]),
        "Made": f"{about['registered']} by swelter {packages['swelter']}, run {about['run_id']}",
        "Bundle": lineage["imported_from"],
        "Decision": decision
        and "\n".join(
            [f"{decision['outcome']} against version {decision['against']}", *decision["reasons"]]
        ),
        "Replaced": lineage["replaced_by"] and f"by version {lineage['replaced_by']}",
        "Superseded": lineage["superseded"],
        "Pinned": lineage["pinned"],
        "Files": about["folder"],
        "Report": f"{about['study_folder']}/report.html",
    }
