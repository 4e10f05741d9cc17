"""The commands that write, check, fetch for and run studies."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import swelter_flows
from swelter.errors import SwelterError
from swelter.installed_kinds import DEFAULT_KIND
from swelter_flows.arguments import Cluster, Out, Sets, StudyFile

if TYPE_CHECKING:
    from swelter.results import Case, Results
    from swelter_flows.engine.job import Outcome

KINDS = "The kind of study: attribution, extremes or forecast."
MAX_LISTED = 20
T = TypeVar("T")


def demo(
    kind: Annotated[str, typer.Argument(help=KINDS)] = DEFAULT_KIND,
    overrides: Sets = None,
    out: Out = None,
) -> None:
    """Run a study on the built-in synthetic climate, offline."""
    typer.echo("This climate is synthetic: its drivers are planted, so the truth is known.\n")
    _show(lambda: swelter_flows.demo(kind, overrides or (), out), _print_run)


def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.yaml"),
    kind: Annotated[str, typer.Option(help=KINDS)] = DEFAULT_KIND,
    name: Annotated[str | None, typer.Option(help="Of the place, and of the study.")] = None,
    lat: Annotated[float | None, typer.Option(help="Degrees north.")] = None,
    lon: Annotated[float | None, typer.Option(help="Degrees east.")] = None,
) -> None:
    """Write a commented study file that needs no account, by default of Vienna."""
    written = swelter_flows.init(path, kind=kind, name=name, lat=lat, lon=lon)
    typer.echo(f"Wrote {written}. Read it, then: swelter run {shlex.quote(str(written))}")


def fetch(
    study: StudyFile,
    overrides: Sets = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="State the size and time, and download nothing.")
    ] = False,
) -> None:
    """Download the data that a study needs, and whatever is new or was preliminary."""
    from swelter_flows.api.fetch import total

    downloads = swelter_flows.fetch(study, overrides or (), dry_run=dry_run)
    if not downloads:
        typer.echo("Nothing to download.")
    elif dry_run:
        typer.echo("\n".join([*map(str, downloads), total(downloads)]))
    else:
        typer.echo("\n".join(f"Fetched {each.provider}: {each.contents}." for each in downloads))


def run(study: StudyFile, overrides: Sets = None, out: Out = None, cluster: Cluster = None) -> None:
    """Run or resume every site and variant of a study."""
    _show(lambda: swelter_flows.run(study, overrides or (), out, cluster), _print_run)


def check(study: StudyFile, overrides: Sets = None) -> None:
    """Validate a study and its data, without training or downloading."""
    _show(lambda: swelter_flows.check(study, overrides or ()), _print_check)


def _show(work: Callable[[], T], show: Callable[[T], None]) -> None:
    try:
        show(work())
    except SwelterError as error:
        if hasattr(error, "outcome"):
            show(error.outcome)
        raise


def _print_check(outcome: Outcome) -> None:
    alike: dict[tuple[str, str], list[Case]] = {}
    for case, description in outcome.descriptions.items():
        alike.setdefault((case.place, description), []).append(case)
    for (_, description), (case, *others) in alike.items():
        likewise = f"\nLikewise in {len(others)} more of the variants." if others else ""
        typer.echo(f"{case}: {description}{likewise}\n")
    if outcome.variants > 1:
        counts = ", ".join(f"{stage} {count}" for stage, count in outcome.stages.items())
        distinct, total = sum(outcome.stages.values()), outcome.variants * len(outcome.stages)
        typer.echo(
            f"{outcome.variants} variants make {distinct} distinct stages at each place, "
            f"in place of {total}: {counts}."
        )


def _print_run(results: Results) -> None:
    typer.echo(results.summary)
    for model in results.models[: MAX_LISTED if len(results.models) <= MAX_LISTED else 1]:
        state = "Registered" if model.new else "Already registered"
        alias = f" ({model.alias})" if model.alias else ""
        typer.echo(f"{state}: {model.name} version {model.version}{alias}")
    if len(results.models) > MAX_LISTED:
        new = sum(model.new for model in results.models[1:])
        typer.echo(
            f"And {len(results.models) - 1:,} more, {new:,} of them new: `swelter models list`."
        )
    if any(model.alias == "challenger" for model in results.models):
        typer.echo("A challenger is served only after `swelter models promote NAME`.")
    typer.echo(f"Report: {results.report}")
