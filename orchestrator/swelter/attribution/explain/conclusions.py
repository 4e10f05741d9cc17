"""From an ensemble's SHAP values to its shares, its claims and their checks."""

import pandas as pd
import xarray as xr

from swelter.attribution.explain.checks import completeness
from swelter.attribution.explain.shares import shares_table
from swelter.attribution.explain.verdicts import claims_table, flaw_of
from swelter.attribution.samples import Samples


def conclusions(
    shap: xr.Dataset, refits: xr.Dataset | None, samples: Samples, skill: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return the tables ``shares``, ``claims`` and ``checks`` of one site and variant.

    Parameters
    ----------
    shap
        The members' pooled values on the test days, in log-odds, with ``explained(time)``: whether
        the ensemble confidently calls a day extreme.
    refits
        From `explain_resampled`, if there were any. The intervals rest on them.
    skill
        The rows of ``skill.csv``. With too little skill, claims are withheld.
    """
    totals, truth = shap["totals"].astype(float), samples.truth(samples.split("test"))
    shares = shares_table(totals, shap["explained"], refits, truth)
    members = xr.Dataset({"totals": totals, "weight": shap["explained"].astype(float)})
    return {
        "shares": shares,
        "claims": claims_table(members, refits, samples.wetness(), flaw_of(skill, shares)),
        "checks": pd.DataFrame([completeness(shap)]),
    }
