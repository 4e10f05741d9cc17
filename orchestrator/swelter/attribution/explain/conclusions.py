"""From SHAP values to a case's result tables: shares, degrees, claims and checks."""

import pandas as pd
import xarray as xr

from swelter.attribution.degrees.tables import Decades
from swelter.attribution.explain.checks import completeness
from swelter.attribution.explain.claims import claims_table, log_odds_margins, slopes_of
from swelter.attribution.explain.shares import by_driver, feature_shares, shares_table
from swelter.attribution.explain.verdicts import skill_warning
from swelter.attribution.samples import Samples
from swelter.attribution.skill import auc
from swelter.attribution.study import AttributionStudy


def conclusions(
    shap: xr.Dataset,
    refits: xr.Dataset | None,
    degrees: Decades | None,
    samples: Samples,
    skill: pd.DataFrame,
    study: AttributionStudy,
) -> dict[str, pd.DataFrame]:
    """Return ``shares``, ``members``, ``claims``, ``checks``, ``degrees``, ``decades``.

    Parameters
    ----------
    shap
        The members' pooled values on the test days, in log-odds, with ``explained(time)``: whether
        the shares rest on a day.
    refits
        From `explain_resampled`, if there were any. The shares' intervals rest on them.
    degrees
        With them, the claims are tested in degrees.
    skill
        The rows of ``skill.csv``. With too little skill, claims are withheld.
    """
    totals, truth = shap["totals"].astype(float), samples.truth(samples.split("test"))
    tables = {"shares": shares_table(totals, shap["explained"], refits, truth)}
    slopes = slopes_of(samples.days, study)
    if degrees:
        tables |= {"degrees": degrees.days_table(), "decades": degrees.table()}
        margins = degrees.margins(slopes)
    else:
        members = xr.Dataset({"totals": totals, "weight": shap["explained"].astype(float)})
        margins = log_odds_margins(members, refits, slopes, study.forcing)
    return tables | {
        "claims": claims_table(margins, skill_warning(skill, tables["shares"])),
        "members": _members_table(shap, samples),
        "checks": pd.DataFrame([completeness(shap)]),
    }


def _members_table(shap: xr.Dataset, samples: Samples) -> pd.DataFrame:
    """Return each member's test AUC, and its share of each driver."""
    extreme = samples.extreme[samples.split("test")]
    shares = by_driver(
        feature_shares(shap["totals"].astype(float), shap["explained"].astype(float))
    )
    table = pd.DataFrame(shares.transpose("member", "feature").to_pandas()).add_prefix("share.")
    table.insert(0, "auc", [float(auc(member, extreme)) for member in shap["log_odds"].to_numpy()])
    return table.rename_axis(columns=None).reset_index()
