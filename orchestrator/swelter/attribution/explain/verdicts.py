"""Which conclusions survive resampled years and every variant of the study."""

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.explain.shares import by_driver, feature_shares, interval

MIN_AUC = 0.7
MIN_EXPLAINED_DAYS = 10
MIN_DRYNESS_SD = 1e-3
CIRCULATION_LEADS = "circulation is the largest driver"
DRY_SOIL_HEATS = "drier soil raises the risk"
LAND_OUTWEIGHS_CO2 = "land outweighs CO2"


def too_little_skill(auc: float, auc_low: float, explained_days: int) -> str | None:
    """Return why a model with this test skill should not be interpreted, if it should not."""
    if np.isnan(auc):
        return "its test days are all of one class"
    if auc < MIN_AUC:
        return f"its test AUC is {auc:.2f}, under {MIN_AUC}"
    if auc_low <= 0.5:
        return f"the interval of its test AUC reaches down to {auc_low:.2f}, which is chance"
    if explained_days < MIN_EXPLAINED_DAYS:
        return (
            f"it confidently calls {explained_days} test days extreme, under {MIN_EXPLAINED_DAYS}"
        )
    return None


def flaw_of(skill: pd.DataFrame, shares: pd.DataFrame) -> str | None:
    """Apply `too_little_skill` to one cell's rows of ``skill.csv`` and ``shares.csv``."""
    ensemble = skill[(skill["model"] == "ensemble") & (skill["coverage"] == 100)].iloc[0]
    return too_little_skill(ensemble["auc"], ensemble["auc_low"], int(shares["days"].iloc[0]))


def claims_table(
    members: xr.Dataset, refits: xr.Dataset | None, wetness: xr.DataArray | None, flaw: str | None
) -> pd.DataFrame:
    """Test each claim that one variant can speak to: the rows of ``claims.csv``.

    A claim holds when the whole 90% interval of its margin is positive.

    Parameters
    ----------
    members, refits
        ``totals(member, time, feature)``, and the ``weight`` of each day.
    wetness
        The mean of the standardised land inputs, on ``(time)``.
    flaw
        From `too_little_skill`.
    """
    resampled = _margins(refits, wetness) if refits is not None else {}
    rows = []
    for claim, margins in _margins(members, wetness).items():
        estimate = margins.mean(skipna=False)
        bounds = interval(margins, resampled[claim]) if resampled else (np.nan, np.nan)
        margin, low, high = map(float, (estimate, *bounds))
        unit, form = "log-odds per standard deviation", "+.2f"
        if claim != DRY_SOIL_HEATS:
            unit, form = "points", "+.1f"
            low, high = np.clip([low, high], -100, 100)
        reason = f"margin {margin:{form}} {unit} (90% interval {low:{form}} to {high:{form}})"
        if flaw:
            status, reason = "withheld", flaw
        elif np.isnan(margin):
            status, reason = "withheld", "its inputs do not vary on the days that are explained"
        elif np.isnan(low):
            status, reason = "withheld", "there are too few refits to give an interval"
        elif low > 0:
            status = "holds"
        else:
            status = "reversed" if high < 0 else "unclear"
        rows.append((claim, margin, low, high, unit, status, reason))
    return pd.DataFrame(
        rows, columns=["claim", "margin", "low", "high", "unit", "status", "reason"]
    )


def verdicts_table(claims: pd.DataFrame) -> pd.DataFrame:
    """Judge each site's claims over its variants: the rows of ``verdicts.csv``.

    Withheld if the first variant that can test a claim has too little skill. Otherwise robust if
    it holds in every variant that has the skill, and fragile if not.
    """
    rows = []
    for (site, claim), tested in claims.groupby(["site", "claim"], sort=False):
        first = tested.iloc[0]
        breakers = tested[tested.status.isin(["unclear", "reversed"])]
        if first.status == "withheld":
            rows.append((site, claim, "withheld", "", f"In {first.variant}, {first.reason}."))
            continue
        held = tested.variant[tested.status == "holds"]
        evidence = [f"Holds in {', '.join(held) or 'no variant'}."]
        if breakers.empty:
            evidence.append(f"In {first.variant}: {first.reason}.")
        for row in tested[tested.status != "holds"].itertuples():
            word = "Not judged" if row.status == "withheld" else str(row.status).capitalize()
            evidence.append(f"{word} in {row.variant}: {row.reason}.")
        if len(tested) == 1:
            evidence.append("No other variant tested it.")
        verdict = "robust" if breakers.empty else "fragile"
        rows.append((site, claim, verdict, ", ".join(breakers.variant), " ".join(evidence)))
    return pd.DataFrame(rows, columns=["site", "claim", "verdict", "broken_by", "evidence"])


def _margins(explanation: xr.Dataset, wetness: xr.DataArray | None) -> dict[str, xr.DataArray]:
    """Return, for each member, a number that is positive where a claim is true.

    Shares are pooled: soil layers that cancel must not outweigh CO2 by their number alone.
    """
    totals, weight = explanation.totals, explanation.weight
    pooled = by_driver(totals)
    shares = feature_shares(pooled, weight).drop_vars("driver")
    share = {str(name): shares.sel(feature=name, drop=True) for name in shares.feature.to_numpy()}
    margins = {}
    if len(share) > 1:
        runner_up = shares.drop_sel(feature="circulation").max("feature", skipna=False)
        margins[CIRCULATION_LEADS] = share["circulation"] - runner_up
    if wetness is not None:
        land = pooled.sel(feature="land", drop=True)
        dryness = wetness.weighted(weight).mean("time") - wetness
        covariance = (dryness * land).weighted(weight).mean("time")
        variance = (dryness**2).weighted(weight).mean("time")
        # A drought index may sit at one value on every hot day, and then there is no slope.
        margins[DRY_SOIL_HEATS] = covariance / variance.where(variance > MIN_DRYNESS_SD**2)
    if "land" in share and "co2" in totals.feature:
        margins[LAND_OUTWEIGHS_CO2] = share["land"] - share["forcing"]
    return margins
