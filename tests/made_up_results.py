"""Result files for the report's tests: made-up SHAP values, put through the real statistics."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from swelter.attribution.blocks import Forcing
from swelter.attribution.explain.agreement import write_robustness
from swelter.attribution.explain.claims import DRY_SOIL_HEATS, Slope, claims_table, log_odds_margins
from swelter.attribution.explain.shares import explained_days, shares_table
from swelter.attribution.explain.verdicts import too_little_skill
from swelter.attribution.skill import skill_table
from swelter.climate.calendar import season_days, season_year
from swelter.results import Results
from swelter.tables import write_tables

DRIVERS = {"swvl1": "land", "spi30": "land", "co2": "forcing", "noise": "noise"}
LAT, LON = np.arange(30, 51, 2.5), np.arange(-15, 16, 2.5)


def case(
    site="here",
    variant="base",
    *,
    strengths=None,
    members=3,
    refits=5,
    pooled=False,
    offset=-3,
    label_noise=1,
    logistic_noise=0.0,
    months=(6, 7, 8),
    lon=LON,
    truth=False,
    notes=(),
):
    """Return one case's tables and SHAP Dataset. ``strengths`` are in log-odds per s.d."""
    strengths = strengths or {"g500": 3, "psl": 0.5, "swvl1": -1, "co2": 0.3}
    rng = np.random.default_rng(0)
    time = season_days(range(1971, 2001), months)
    year = season_year(time, months)
    test = year > 1994
    value = pd.DataFrame({name: rng.normal(size=len(time)) for name in strengths}, time)
    terms = value * pd.Series(strengths)
    log_odds = terms.sum(axis=1).to_numpy() + offset
    heat = log_odds + label_noise * rng.logistic(size=len(time)) + (year - 1985) / 8
    extreme = heat > np.quantile(heat, 0.88)
    probabilities = {
        "ensemble": expit(log_odds),
        "logistic": expit(log_odds + logistic_noise * rng.normal(size=len(time))),
        "persistence": expit(heat + 5 * label_noise * rng.normal(size=len(time))),
    }
    fields = [name for name in strengths if name not in DRIVERS]
    scalars = [name for name in strengths if name in DRIVERS]
    if pooled:
        terms = terms.assign(circulation=terms[fields].sum(axis=1))[["circulation", *scalars]]
    true = xr.DataArray(terms[test], dims=("time", "feature")).assign_coords(
        driver=("feature", [DRIVERS.get(name, "circulation") for name in terms])
    )

    def networks(count, spread):
        scale = rng.normal(1, spread, (count, terms.shape[1]))
        return xr.DataArray(scale, dims=("member", "feature")) * true

    totals = networks(members, 0.05).transpose("member", "time", "feature")
    explained = xr.DataArray(explained_days(probabilities["ensemble"][test]), true.time.coords)
    weight = explained.astype(float)
    refitted = xr.Dataset({"totals": networks(refits, 0.1), "weight": weight}) if refits else None
    tested = {model: p[test] for model, p in probabilities.items()}
    skill = skill_table(extreme[test], year[test], tested, tested, 0)
    warning = too_little_skill(skill["auc"][0], skill["auc_low"][0], int(explained.sum()))
    land = [name for name in scalars if DRIVERS[name] == "land"]
    dryness = -value[land][test].mean(axis=1).to_xarray()
    slopes = [Slope(DRY_SOIL_HEATS, "land", dryness, "standard deviation")] if land else []
    forcing = Forcing() if "co2" in strengths else None
    ensemble = xr.Dataset({"totals": totals, "weight": weight})
    one_year = season_days([2001], months)
    cycle = 25 + 3 * np.sin(np.linspace(0, np.pi, len(one_year)))
    counts = pd.Series(extreme).groupby(year).agg(days="size", extremes="sum")
    tables = {
        "days": value[scalars]
        .assign(
            split=np.select([test, year > 1989], ["test", "validation"], "train"),
            extreme=extreme.astype(int),
            probability=probabilities["ensemble"],
            logistic_probability=probabilities["logistic"],
            persistence_probability=probabilities["persistence"],
        )
        .reset_index(names="date"),
        "skill": skill,
        "shares": shares_table(totals, explained, refitted, true if truth else None),
        "claims": claims_table(log_odds_margins(ensemble, refitted, slopes, forcing), warning),
        "counts": counts.assign(reference=(counts.index < 1990) * 1).reset_index(names="year"),
        "thresholds": pd.DataFrame({"month": one_year.month, "day": one_year.day}).assign(
            raw_mean=cycle, mean=cycle, raw_threshold=cycle + 4, threshold=cycle + 4
        ),
        "notes": pd.DataFrame(list(notes), columns=["topic", "note"]),
    }

    grid = {"field": fields, "lat": LAT, "lon": lon}
    bell = np.exp(-((LAT[:, None] - 40) ** 2 + (lon - lon.mean()) ** 2) / 40)
    local = xr.DataArray(value[fields][test], dims=("time", "field"))
    masked = xr.DataArray(np.zeros((len(fields), *bell.shape), "int8"), grid)
    masked[:, 0, :2] = 1
    shap = xr.Dataset(
        {"totals": totals, "explained": explained, "local_anomaly": local, "masked": masked},
        attrs={
            "site": site,
            "site_lat": 40.0,
            "site_lon": lon.mean(),
            "percentile": 90.0,
            "months": list(months),
            "architecture": "convnext",
            "explainer": "exact-shapley" if pooled else "expected-gradients",
            "reference_years": "1971-1989",
            "train_years": "1971-1989",
            "validation_years": "1990-1994",
            "test_years": "1995-2000",
        },
    )
    if not pooled:
        each = xr.DataArray(terms[fields][test], dims=("time", "field"))
        shap["maps"] = each * xr.DataArray(bell / bell.sum(), dims=("lat", "lon"))
        shap["local_totals"] = shap["maps"][..., 4, 6].drop_vars(["lat", "lon"])
    return site, variant, tables, shap


def write(folder, *cases, **more_tables):
    """Write some cases, and any further tables, as a study would."""
    results = Results(folder)
    (folder / "shap").mkdir(parents=True)
    for site, variant, _, shap in cases:
        shap.to_netcdf(results.shap_path(site, variant))
    joined = {
        name: pd.concat(own[name].assign(site=s, variant=v) for s, v, own, _ in cases)
        for name in cases[0][2]
    }
    write_tables(joined | more_tables, folder)
    write_robustness(results)
    return results


def event(folder, days, *, observed=True, **settings):
    """Write an ``event.nc`` for some test days."""
    shap = case(**settings)[3].drop_vars("explained").sel(time=days)
    log_odds = shap["totals"].mean("member").sum("feature") - 2
    anomaly = (log_odds / 3 + 1).where(observed)
    fields = shap["local_anomaly"] * np.cos(shap["lat"] / 6) * np.cos(shap["lon"] / 9)
    mean = dict.fromkeys(("value", "low", "high"), 3 * anomaly.to_series().mean())
    write_tables({"event": pd.DataFrame([{"quantity": "anomaly", **mean}])}, folder)
    shap.assign(
        probability=expit(log_odds),
        calibrated_probability=expit(log_odds - 1),
        tasmax_anomaly=anomaly,
        tasmax=30 + 3 * anomaly,
        threshold=34 + 0 * log_odds,
        extreme=(anomaly > 4 / 3).where(observed),
        anomaly=fields,
        raw=57000 + 500 * fields - 100 * (shap["lat"] - 40),
    ).assign_attrs(model="study.here.base").to_netcdf(folder / "event.nc")
