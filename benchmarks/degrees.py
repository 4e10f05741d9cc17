"""Do the degrees' intervals hold? Each summer's hottest week, on climates in which heat builds up.

    python benchmarks/degrees.py [--seeds 24] [--first 3000] [--set KEY=VALUE]...

Each seed draws its own constants, record and grid, and the study has default settings. It also
gets a daily driver with no effect, and a monthly one that the month's own heat causes.
``--set degrees.model=networks`` gives the other model's figures.
"""

import argparse

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.degrees.in_process import cross_fit
from swelter.attribution.degrees.tables import Decades
from swelter.attribution.explain.claims import slopes_of
from swelter.attribution.samples import read_samples
from swelter.attribution.study import AttributionStudy
from swelter.extension import Request
from swelter.study.load import load_studies
from swelter.study.new_data import with_data

SITE = {"lat": 46, "lon": 4}
DRIVERS = ["circulation", "land", "forcing"]
WEEK = 7


def study_of(seed: int, overrides: list[str]) -> AttributionStudy:
    """Return the study of one climate."""
    rng = np.random.default_rng([seed, 1])
    between, one_of = rng.uniform, lambda *choices: choices[rng.integers(len(choices))]
    buildup = {
        "relaxation": between(1.5, 4),
        "wind": between(0.4, 1.6),
        "curvature": one_of(0, between(0, 0.25)),
        "lift": between(0, 6),
        "lift_radius": between(3, 9),
        "soil_days": between(6, 25),
        "saturation": one_of(0, between(0, 0.8)),
        "noise": between(0.7, 1.5),
    }
    planted = {
        "circulation": between(2.2, 3.6),
        "land": between(0.5, 1.4),
        "forcing": between(1, 2),
        "coupling": one_of(0, between(0, 0.4), between(0, 0.4)),
        "drying": between(0, 0.08),
        "memory": one_of(0, between(0, 2)),
    }
    first, north, east = one_of(1950, 1950, 1960, 1975), between(10, 16), between(18, 26)
    world = {
        "use": "synthetic",
        "seed": seed,
        "years": f"{first - 1}-2024",
        "domain": {"lat": [46 - north, 44 + north], "lon": [-east, 4 + east]},
        "resolution": one_of(2, 2.5, 3),
        "rise": between(12, 40),
        "rise_gradient": between(-0.5, 0.5),
        "ridging": between(0, 0.35),
        "variability": between(0.05, 0.1),
        "sites": {"here": SITE | planted | {"buildup": buildup}},
    }
    document = {
        "name": "buildup",
        "data": {"world": world, "monthly": {"use": "table", "path": __file__}},
        "sites": {"here": SITE},
        "years": {"reference": f"{first}-2000", "train": f"{first}-2013", "test": "2014-2024"},
        "target": {"data": "world", "in_base_bootstrap": False},
        "circulation": {
            "data": "world",
            "variables": one_of(["g500", "psl"], ["g500", "g200", "psl"]),
        },
        "land": {
            "use": "soil-moisture",
            "data": "world",
            "layers": one_of(["swvl1"], ["swvl1", "swvl2", "swvl3"]),
        },
        "forcing": {"data": "world", "variable": one_of("gmst", "co2")},
        "drivers": {"index": {"data": "world"}, "caused": {"data": "monthly"}},
    }
    study = load_studies(document, overrides)["base"]
    heat = study.data["world"].read(Request(variables=("tasmax",)))["tasmax"].squeeze(drop=True)
    monthly = heat.to_series().resample("MS").mean()
    monthly += rng.normal(size=len(monthly))
    return with_data(
        study, {"monthly": xr.DataArray(monthly, name="caused", attrs={"units": "1"}).to_dataset()}
    )


def hottest_weeks(decades: Decades) -> pd.DataFrame:
    """Return ``value, low, high, true_value`` of each driver in each year's hottest week."""
    parts, truth = decades.parts, decades.days["truth"].to_pandas().T
    anomaly = pd.Series(decades.anomaly)
    ends = anomaly.groupby(decades.year).rolling(WEEK).mean().droplevel(0).groupby(decades.year)
    tables = []
    for year, end in ends.idxmax().items():
        days = anomaly.index.isin(range(end - WEEK + 1, end + 1))
        table = pd.DataFrame(parts.estimate(parts.summed(days / WEEK))._asdict(), parts.drivers)
        tables.append(table.loc[DRIVERS].assign(true_value=truth[days].mean(), year=year))
    return pd.concat(tables).rename_axis("quantity").reset_index()


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """Return each driver's mean truth, errors and width, and how often its interval holds."""
    error = table["value"] - table["true_value"]
    columns = {
        "truth": table["true_value"],
        "bias": error,
        "error": error.abs(),
        "held": table["true_value"].between(table["low"], table["high"]),
        "width": table["high"] - table["low"],
    }
    return pd.DataFrame(columns).groupby(table["quantity"], sort=False).mean().round(3)


def main() -> None:
    """Run the climates and print how close they come."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--first", type=int, default=3000, help="development used lower ones")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    weeks, decades, supported = [], [], []
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        study = study_of(seed, arguments.overrides)
        samples = read_samples(study, "here")
        fitted = cross_fit(samples, study)
        weeks.append(hottest_weeks(fitted))
        decades.append(fitted.table().dropna(subset="true_value"))
        margins = fitted.margins(slopes_of(samples.days, study))
        supported.append({claim: margin.low > 0 for claim, margin in margins.items()})
    every_week, every_decade = (pd.concat(each, ignore_index=True) for each in (weeks, decades))
    print(f"Each summer's hottest week:\n{scores(every_week)}\n")
    print(f"Those of 2014-2024:\n{scores(every_week.query('year >= 2014'))}\n")
    for days, table in every_decade.groupby("days"):
        print(f"Decades, {days} days:\n{scores(table)}\n")
    print(f"Climates in which each claim holds, of {len(supported)}:")
    print(pd.DataFrame(supported).sum().to_string())


if __name__ == "__main__":
    main()
