"""``swelter ui``."""

from contextlib import suppress
from typing import Annotated

import typer

import swelter_flows
from swelter.util.console import stderr
from swelter.util.files import home


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="If taken, a free one.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
) -> None:
    """Browse the studies, their models and their reports on this machine, until Ctrl-C."""
    from swelter_flows.scheduling.schedules import named_registry

    stderr.print(f"Opening {named_registry() or home()}. Ctrl-C stops it.", soft_wrap=True)
    with suppress(KeyboardInterrupt), swelter_flows.open_ui(port, browser=browser) as pages:
        typer.echo(pages.url)
        stderr.print("Whoever has this address can read and change the registry.")
        pages.wait()
