"""``swelter inspect``."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from swelter.data.inspection import Inspection, Summary


def inspect(
    files: Annotated[
        list[Path], typer.Argument(help="NetCDF, GRIB, Zarr or tables, zipped or not.")
    ],
) -> None:
    """Show data files as swelter understands them, and the source block that reads each."""
    from swelter.data.inspection import inspect_file
    from swelter.errors import DataError

    refusals = []
    for file in files:
        try:
            typer.echo("\n".join(_lines(file, inspect_file(file))) + "\n")
        except DataError as error:
            refusals.append(str(error))
    if refusals:
        raise DataError("\n".join(refusals))


def _lines(file: Path, inspection: Inspection) -> Iterator[str]:
    yield f"{file}: {inspection.format}"
    for (period, grid), alike in groupby(inspection.variables.values(), key=_extent):
        yield f"  period  {period}"
        yield f"  grid    {grid}"
        rows = [("variable", "units", "in the file", "least", "greatest", "missing")]
        rows += map(_row, alike)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = zip(row, "<<<>>>", widths, strict=True)
            yield "    " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)
    for note in inspection.notes:
        yield f"  note    {note}"
    yield "\n  In a study:\n"
    yield "data:"
    yield "  mine:"
    for key, value in inspection.source.items():
        if key == "variables":
            yield "    variables:"
            yield from (f"      {name}: {_yaml(entry)}" for name, entry in value.items())
        else:
            yield f"    {key}: {_yaml(value)}"


def _yaml(value: object) -> str:
    """Write a value on one line, with quotes only around text that needs them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = re.fullmatch(
        r"(?!true$|false$|null$|\.\d)([^\W\d]|[./])[\w./-]*", str(value), re.IGNORECASE
    )
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def _extent(summary: Summary) -> tuple[str, str]:
    unit = {"monthly": "month", "weekly": "week", "yearly": "year"}.get(summary.spacing, "day")
    period = (
        f"{summary.first} to {summary.last}, {summary.spacing}, "
        f"{summary.steps} {unit}{'' if summary.steps == 1 else 's'}"
    )
    if summary.absent:
        period += f" ({summary.absent} more are absent)"
    if summary.calendar != "standard":
        period += f", {summary.calendar} calendar"
    return period, summary.grid


def _row(summary: Summary) -> tuple[str, str, str, str, str, str]:
    return (
        summary.name,
        summary.units,
        summary.name_in_file + (f" [{summary.units_in_file}]" if summary.units_in_file else ""),
        f"{summary.least:.6g}",
        f"{summary.greatest:.6g}",
        "<0.1%" if 0 < summary.missing < 0.0005 else f"{summary.missing:.1%}",
    )
