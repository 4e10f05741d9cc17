"""The result files of an attribution study.

Every table is tidy CSV and begins with ``site, variant``, except where shown.

``days.csv``
    ``date, split, tasmax, threshold, extreme, probability, calibrated_probability``; each scalar
    input before its scaling; ``tasmax_anomaly`` (standard deviations); the baselines'
    ``logistic_probability`` and ``persistence_probability``; and ``explained``, 1 on the
    confident extreme test days that the shares rest on. Dropped days have no row.
``skill.csv``
    ``model, coverage, days, auc, auc_low, auc_high, balanced_accuracy, extreme_accuracy,
    non_extreme_accuracy, tp, fp, tn, fn, brier_skill``; and the ensemble's ``auc_gain,
    auc_gain_low, auc_gain_high`` over that model. Intervals are 90%, over resampled test years,
    and stand at coverage 100 only.
``shares.csv``
    ``level, name, driver, share, sem, low, high, signed_share, all_days_share, pooled_share,
    true_share``, in percent, and ``days``. ``pooled_share`` sums a driver before the absolute
    value, and is the one to compare between explainers. ``true_share`` is empty unless the data
    are synthetic. All are empty when no day is a confident extreme. Controls add the drivers
    ``noise`` and ``yesterday``.
``claims.csv``
    ``claim, margin, low, high, unit, status, reason``: each claim in each variant. ``status`` is
    ``holds``, ``unclear``, ``reversed`` or ``withheld``.
``verdicts.csv``
    ``site, claim, verdict, broken_by, evidence``; ``verdict`` is ``robust``, ``fragile`` or
    ``withheld``.
``agreement.csv``
    ``against, rank_correlation, map_correlation, largest_difference``: a variant beside the
    site's first, by the ranks of their common features, their mean absolute SHAP maps, and the
    largest gap in points between pooled driver shares.
``checks.csv``
    ``check, value, limit, passed, meaning``: ``completeness``, ``randomisation`` and
    ``second_explainer``.
``thresholds.csv``
    ``month, day, raw_mean, mean, sd, raw_threshold, threshold`` of tasmax in degC.
``counts.csv``
    ``year, reference, days, extremes``: season days that have a target, and the extreme ones.
``correlations.csv``
    ``index, days, layer, correlation``: Spearman's, of drought indices with soil layers, where
    the land source has both.
``trials.csv``
    ``trial, score``, and the settings tried. A pruned trial has no score.
``gaps.csv``
    ``variable, year, missing``: season days dropped for want of each input.
``notes.csv``
    ``topic, note``: sentences for the report. Topics are ``dropped``, ``box``, ``land``,
    ``forcing``, ``extrapolation``, ``rates`` and ``synthetic``.
``failures.csv``
    ``error``, for a site and variant that has no results.
``shap/<site>.<variant>.nc``
    For test days: ``totals(member, time, feature)`` with the coordinate ``driver(feature)``,
    ``log_odds(member, time)``, ``base_value(member)``, ``explained(time)``,
    ``local_anomaly(time, field)`` of the cell nearest the site, ``masked(field, lat, lon)`` and,
    if the explainer resolves cells, the ensemble mean ``maps(time, field, lat, lon)``. An
    explainer that does not tell fields apart has the one feature ``circulation`` for them.
    Attributes: ``site, variant, site_lat, site_lon, box_km, percentile, months, architecture,
    explainer, reference_years, train_years, validation_years, test_years``.
``study.yaml``, ``provenance.json``, ``timings.csv``
    The resolved study; digests, versions and seeds; seconds for each stage.

A case study writes ``event.nc``, with the variables and attributes of a SHAP file (less
``explained``), the attribute ``model``, and ``probability``, ``calibrated_probability``,
``tasmax``, ``threshold``, ``tasmax_anomaly`` and ``extreme`` on ``(time)`` (NaN where there is no
observation), ``value(time, feature)`` for the scalars, and the day's lagged fields as
``anomaly(time, field, lat, lon)`` and, in their own units, ``raw(time, field, lat, lon)``.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.tables import read_table

CELL = ["site", "variant"]


@dataclass(frozen=True)
class Results:
    """A folder of result files."""

    folder: Path

    def table(self, name: str, site: str | None = None, variant: str | None = None) -> pd.DataFrame:
        """Return ``<name>.csv``, or one site's or variant's rows; empty if there is no file."""
        path = self.folder / f"{name}.csv"
        table = read_table(path) if path.exists() else pd.DataFrame(columns=CELL)
        for column, value in zip(CELL, (site, variant), strict=True):
            if value is not None:
                table = table[table[column] == value]
        return table.reset_index(drop=True)

    def cells(self) -> list[tuple[str, str]]:
        """Return each site and variant that has results, in the study's order."""
        return list(self.table("skill")[CELL].drop_duplicates().itertuples(index=False, name=None))

    def shap_path(self, site: str, variant: str) -> Path:
        """Return where one site's and variant's SHAP values are."""
        return self.folder / "shap" / f"{site}.{variant}.nc"

    def shap(self, site: str, variant: str) -> xr.Dataset:
        """Open one site's and variant's SHAP values lazily."""
        return xr.open_dataset(self.shap_path(site, variant))
