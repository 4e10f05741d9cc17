"""Writes the manual's generated pages: every key of a study file, and every command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from swelter.study.reference import reference_page
from swelter_flows.cli import app

INTRODUCTION = """\
# Command reference

Written by `make docs` from the commands' own help. Results go to stdout, and progress to stderr. A
mistake gets one message and exit status 2."""


def commands_page() -> str:
    """Return the page with the help of every command."""
    root = typer.main.get_command(app)
    return (
        "\n\n".join([INTRODUCTION, *_sections(root.context_class(root, info_name="swelter"))])
        + "\n"
    )


def _sections(context: Any) -> Iterator[str]:
    context.terminal_width = 90
    if context.parent:
        yield f"## `{context.command_path}`\n\n```text\n{context.get_help()}\n```"
    for name, command in getattr(context.command, "commands", {}).items():
        yield from _sections(command.context_class(command, context, name))


PAGES = {"study-reference.md": reference_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
