"""Typing a command in this process."""

import pytest
from typer.testing import CliRunner

from swelter.errors import SwelterError
from swelter_flows.cli import app


def command(*arguments):
    """Return what a command prints."""
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout


def refusal(*arguments):
    """Return what a command would print after ``Error:``."""
    with pytest.raises(SwelterError) as caught:
        command(*arguments)
    return str(caught.value)
