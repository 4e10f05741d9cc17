"""How closely each drought index follows soil moisture, which guides the choice of time scale."""

import logging
import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from swelter.climate.annual_cycle import origin_of
from swelter.climate.drought import fit_index, rainfall, site_index, water_balance
from swelter.climate.soil import fit_soil, soil_anomalies
from swelter.errors import DataError

logger = logging.getLogger(__name__)

SCALES = (30, 60, 90)
"""In days. The data need this much lead-in before the season, or its first days are lost."""
COLUMNS = ["index", "days", "layer", "correlation", "sample_days"]


def soil_correlations(
    cells: xr.Dataset,
    reference: ArrayLike,
    months: Collection[int],
    scales: Collection[int] = SCALES,
) -> pd.DataFrame:
    """Return the Spearman correlation of SPI and SPEI with each soil layer's daily anomaly.

    Parameters
    ----------
    cells
        A site's data on ``(time, cell)``: ``pr`` and soil layers (``swvl1``...), and for SPEI
        also ``tasmax`` and ``tasmin``.
    reference
        True on the time steps that indices and anomalies are fitted on.
    months
        The season. Its days in every year are correlated.
    scales
        The indices' time scales in days. One that the record is too short for is left out.

    Returns
    -------
    pandas.DataFrame
        ``index`` (``spi`` or ``spei``), ``days``, ``layer``, ``correlation``, and ``sample_days``,
        how many days have both values. The correlation is NaN where either never varies.
    """
    layers = tuple(sorted(str(name) for name in cells if re.fullmatch(r"swvl\d+", str(name))))
    if not layers or "pr" not in cells:
        raise DataError(
            f"{origin_of(cells)}: comparing drought indices with soil moisture needs pr and a soil "
            f"layer such as swvl1, and these data hold {', '.join(map(str, cells))}.",
            "Give both",
        )
    in_reference = xr.DataArray(np.asarray(reference, dtype=bool), dims="time")
    season = cells.indexes["time"].month.isin(list(months))
    fitted = fit_soil(cells.where(in_reference), layers)
    soil = {layer: soil_anomalies(cells, layer, fitted).to_series()[season] for layer in layers}
    rows = []
    for name, days, index in _indices(cells, in_reference, scales):
        for layer, anomaly in soil.items():
            pair = pd.DataFrame({"index": index[season], "soil": anomaly}).dropna()
            rows.append((name, days, layer, pair.corr("spearman").iloc[0, 1], len(pair)))
    return pd.DataFrame(rows, columns=COLUMNS)


def _indices(
    cells: xr.Dataset, in_reference: xr.DataArray, scales: Collection[int]
) -> Iterator[tuple[str, int, pd.Series]]:
    kinds = [("spi", rainfall(cells), "gamma")]
    if "tasmax" in cells and "tasmin" in cells:
        kinds.append(("spei", water_balance(cells), "pearson3"))
    for name, amounts, distribution in kinds:
        for days in scales:
            try:
                fitted = fit_index(amounts.where(in_reference), days, distribution)
            except DataError as error:
                logger.warning("%s%d is not compared with soil moisture. %s", name, days, error)
                continue
            yield name, days, site_index(amounts, fitted).to_series()
