"""``python -m swelter_flows`` is the ``swelter`` command."""

from swelter_flows.cli import main

main()
