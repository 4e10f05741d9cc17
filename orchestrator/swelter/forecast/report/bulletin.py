"""The coming weeks, at the top of the report and as a page beside the record."""

from collections.abc import Iterator
from datetime import date
from functools import partial

import pandas as pd
import xarray as xr

from swelter.forecast.issuing.bulletin import Bulletin
from swelter.forecast.report import grid_maps
from swelter.report.page import Block, Section, Table
from swelter.report.plot import Plot

MAX_REGIONS = 8
"""The table of more is folded, or it would bury the findings."""


def bulletin_blocks(
    forecasts: pd.DataFrame, maps: xr.Dataset | None, variant: str, today: date | None = None
) -> Iterator[Block]:
    """Yield the blend's latest issue as words and a table, and for a grid as maps.

    ``maps`` has the ``latest_`` variables of `swelter.forecast.scoring.maps.with_latest`.
    """
    bulletin = Bulletin.of(forecasts, today)
    detail = "" if today else "“swelter predict” gives a later one when there are newer data."
    yield f"{bulletin.headline} {detail}".strip()
    table, regions = Table(bulletin.rows, bulletin.caption, labels=2), forecasts["region"].nunique()
    yield Section(f"{regions} regions", [table], folded=True) if regions > MAX_REGIONS else table
    if maps is None:
        return
    weeks = forecasts.groupby("lead")["valid"].max().dt.strftime("From %Y-%m-%d").tolist()
    latest = maps[[name for name in maps if str(name).startswith("latest_")]]
    height = grid_maps.height(latest)
    unskilled = "Dots mark the cells where the test years showed no gain on climatology."
    yield Plot(
        f"anomaly.{variant}",
        partial(grid_maps.draw_anomaly, latest=latest, titles=weeks),
        f"The forecast difference from the normal in each week. {unskilled}",
        height,
    )
    yield Plot(
        f"terciles.{variant}",
        partial(grid_maps.draw_terciles, latest=latest, titles=weeks),
        "The likeliest third and its probability. White: none reaches "
        f"{grid_maps.LEAST_CHANCE}%. {unskilled}",
        height,
    )
