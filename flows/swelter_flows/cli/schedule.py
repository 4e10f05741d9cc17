"""``swelter schedule``."""

import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import swelter_flows
from swelter.errors import StudyError
from swelter_flows.arguments import Cluster, Sets


def schedule(
    study: Annotated[Path | None, typer.Argument(metavar="[STUDY]", help="The study file.")] = None,
    cron: Annotated[
        str | None, typer.Option(help="When, as '0 3 1 10 *' for 03:00 on 1 October.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="The clock that --cron is read on.")] = "UTC",
    overrides: Sets = None,
    out: Annotated[
        Path | None, typer.Option(help="The results folder. [default: results/<name>.retrained]")
    ] = None,
    cluster: Cluster = None,
    notify: Annotated[
        str | None,
        typer.Option(
            metavar="URL|COMMAND",
            help="A webhook or a command to tell when a run fails, refuses its data or rejects a "
            "challenger.",
        ),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="NAME", help="Send a schedule's --notify a trial message.")
    ] = None,
    serve: Annotated[bool, typer.Option(help="Stay, and run this home's schedules.")] = True,
    show: Annotated[bool, typer.Option("--list", help="List the schedules.")] = False,
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remove a study's schedule.")
    ] = None,
) -> None:
    """Retrain a study on a schedule. With no study, serve the schedules that were saved."""
    if bool(study) != bool(cron) or (not study and (overrides or out or cluster or notify)):
        raise StudyError("name a study and its times: swelter schedule STUDY --cron '0 3 1 10 *'")
    if remove:
        swelter_flows.unschedule(remove)
        typer.echo(f"Removed the schedule of {remove}.")
    if study and cron:
        saved = swelter_flows.schedule(
            study, cron, overrides or (), out, timezone=timezone, cluster=cluster, notify=notify
        )
        typer.echo(f"Scheduled {saved.name}, first on {saved.next_time():%Y-%m-%d %H:%M %Z}.")
    if test:
        _test_alert(test)
    if show:
        _print_schedules()
    if serve and not (show or remove or test):
        swelter_flows.serve_schedules()
    with suppress(OSError):  # which cannot be told in a home that is only read
        _print_whether_served()


def _print_schedules() -> None:
    for each in swelter_flows.schedules():
        typer.echo(f"{each.name}: '{each.cron}' {each.timezone}, {each.study}")
        typer.echo(f"  Next: {each.next_time():%Y-%m-%d %H:%M}")
        typer.echo(f"  Notifies: {each.notifies() or 'nobody'}")
        typer.echo(textwrap.indent(f"Last: {each.last_outcome() or 'never'}", "  "))


def _test_alert(name: str) -> None:
    from swelter_flows.scheduling.schedules import find_schedule

    saved, remedy = find_schedule(name), "Schedule the study again, with a --notify that works."
    if not saved.notifies():
        raise StudyError(f"the schedule of {name} notifies nobody.", remedy)
    if failure := saved.notify("test", "This is how you will hear of a run that went wrong."):
        raise StudyError(failure, remedy)
    typer.echo(f"Notified {saved.notifies()}.")


def _print_whether_served() -> None:
    from swelter_flows.scheduling.schedules import is_served, read_schedules

    if not any(read_schedules()):
        typer.echo("This home has no schedule.")
    elif is_served():
        typer.echo("A scheduler is running for this home, and takes up changes by itself.")
    else:
        typer.echo("No scheduler is running for this home. `swelter schedule` starts one.")
