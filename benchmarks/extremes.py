"""Are the extreme-value fits right, stable and quick? Simulations, and a race with other libraries.

    python benchmarks/extremes.py coverage [--records 2000]
    python benchmarks/extremes.py checks [--records 500]
    python benchmarks/extremes.py gaps [--records 300]
    python benchmarks/extremes.py speed [--resamples 1000]

``coverage`` draws records from known distributions with SciPy, and counts the intervals that hold
the truth. ``checks`` counts the sound, the rounded and the stepped records that get a caution.
``gaps`` cuts gaps into daily records, and compares the change in intensity with that of the whole
record. ``speed`` fits the same resamples here, with SciPy, and with pyextremes if it is installed.
"""

import argparse
import dataclasses
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.stats import genextreme

from swelter.extremes.checks import SIGNIFICANCE, Goodness
from swelter.extremes.likelihood import SHAPE_BOUND, fit_gev, refit
from swelter.extremes.maxima import YearlyExtremes
from swelter.extremes.preparation import Extremes, Question
from swelter.extremes.seasons import Season
from swelter.extremes.yearly_record import YearlyRecord

LOCATION, SLOPE, SCALE, CHANGE = 35.0, 2.0, 1.2, 1.2
ABSURD_DEGREES = 10
"""A 100-year level that is so far from the truth is absurd."""


def global_mean(years: int) -> pd.Series:
    """Return the last years of a warming that gathers pace from 1950, less its value in 2024."""
    year = np.arange(2025 - years, 2025)
    return pd.Series(CHANGE * (np.clip(year - 1950, 0, None) / 74) ** 1.5 - CHANGE, year)


def record_of(values: pd.Series, gmst: pd.Series) -> YearlyRecord:
    """Return yearly maxima as a record whose event is in 2024."""
    extremes = YearlyExtremes.given(values.index.to_numpy(), values.to_numpy())
    return YearlyRecord.of(extremes, {"gmst": gmst}, 2024, "hot")


def coverage(records: int) -> pd.DataFrame:
    """Return how often the 95% intervals hold the truth, for events of 1 in 10 and 50 years."""
    rows = []
    for years, shape in ((40, -0.2), (70, -0.2), (40, 0.0), (70, 0.0)):
        gmst, today = global_mean(years), genextreme(-shape, LOCATION, SCALE)
        events = {period: today.isf(1 / period) for period in (10, 50)}
        with np.errstate(divide="ignore"):
            ratios = {p: 1 / p / today.sf(event + SLOPE * CHANGE) for p, event in events.items()}
        for seed in range(records):
            values = today.rvs(years, random_state=seed) + SLOPE * gmst
            fit = record_of(values, gmst).fit(1000, seed)
            error = abs(fit.levels([100], fit.climate())[0][0] - today.isf(0.01))
            row = {"years": years, "shape": shape, "error": error, "failed": fit.failed}
            for period, event in events.items():
                _, *estimates = fit.numbers(event, CHANGE).estimates().values()
                truth = {f"period_{period}": period, f"ratio_{period}": ratios[period]}
                pairs = zip((truth | {"change": SLOPE * CHANGE}).items(), estimates, strict=True)
                row |= {name: each.low <= true <= each.high for (name, true), each in pairs}
            rows.append(row)
    held = ("change", "period_10", "ratio_10", "period_50", "ratio_50")
    return (
        pd.DataFrame(rows)
        .groupby(["shape", "years"])
        .agg(
            **{name: (name, "mean") for name in held},
            worst_100_year_error=("error", "max"),
            absurd=("error", lambda error: (error > ABSURD_DEGREES).sum()),
            failed_resamples=("failed", "sum"),
        )
    )


def checks(records: int) -> pd.DataFrame:
    """Return the share of trendless 70-year records that fail each test, and any.

    A step comes in a random year of the middle three fifths.
    """
    gmst, rows = global_mean(70), []
    for scale in (0.8, SCALE):
        for seed in range(records):
            random = np.random.default_rng(seed)
            sound = pd.Series(
                genextreme.rvs(0.2, LOCATION, scale, 70, random_state=random), gmst.index
            )
            later = np.arange(70) >= random.integers(14, 57)
            faults = {
                "none": sound,
                "whole degC": sound.round(),
                "whole degF": ((sound * 1.8).round() / 1.8).round(1),
                "step of 1": sound + later,
                "step of 2": sound + 2 * later,
            }
            for fault, values in faults.items():
                record = record_of(values, gmst)
                goodness = Goodness.of(record.fit(10, seed), record, seed, LOCATION, CHANGE)
                fails = {test: goodness.fails(test) for test in SIGNIFICANCE}
                rows.append({"scale": scale, "fault": fault, **fails, "any": any(fails.values())})
    return pd.DataFrame(rows).groupby(["scale", "fault"], sort=False).mean()


def gaps(records: int) -> pd.DataFrame:
    """Return the error in the change in intensity when the first 20 of 60 years have gaps."""
    gmst, time_axis = global_mean(60), pd.date_range("1965", "2024-12-31", name="time")
    normal = 18 + 11 * np.cos(2 * np.pi * (time_axis.day_of_year.to_numpy() - 200) / 365.25)
    normal += SLOPE * gmst[time_axis.year].to_numpy()

    def change(extremes: YearlyExtremes) -> float:
        fit = YearlyRecord.of(extremes, {"gmst": gmst}, 2024, "hot").fit(resamples=10, seed=0)
        return fit.numbers(LOCATION, CHANGE).intensity_change.value

    rows = []
    for seed in range(records):
        random = np.random.default_rng(seed)
        whole = pd.Series(
            normal + lfilter([2], [1, -0.75], random.normal(size=len(normal))), time_axis
        )
        # Each early year loses up to 30% of its days: half singly, and half in runs of a month.
        share = pd.Series(random.uniform(0, 0.15, 60) * (gmst.index < 1985), gmst.index)
        share = share[time_axis.year].to_numpy()
        runs = lfilter(np.ones(30), 1, random.random(len(share)) < share / 30) > 0
        cut = whole.mask(runs | (random.random(len(share)) < share))
        for days in (1, 3, 14):
            question = Question(days, season=Season())
            true, seen = (
                Extremes.of(question, s.to_xarray()).against["year"] for s in (whole, cut)
            )
            every = dataclasses.replace(seen, left_out=np.full(len(seen), "", object))
            for rule, table in (("swelter", seen), ("keep every year", every)):
                lost = (table.left_out != "").sum()
                error = change(table) - change(true)
                rows.append({"days": days, "rule": rule, "error": error, "lost": lost})
    groups = pd.DataFrame(rows).groupby(["days", "rule"])
    return groups.agg(bias=("error", "mean"), sem=("error", "sem"), years_lost=("lost", "mean"))


def speed(resamples: int) -> pd.DataFrame:
    """Return the processor time of each way to fit, and how many of its fits another one beats."""
    gmst = global_mean(70).to_numpy()
    record = genextreme.rvs(0.2, LOCATION + SLOPE * gmst, SCALE, random_state=0)
    counts = np.random.default_rng(0).multinomial(70, np.full(70, 1 / 70), resamples)
    fit_gev(record, gmst[:, None])  # which loads the compiled code

    start = time.process_time()
    fits, _ = refit(fit_gev(record, gmst[:, None]), record[None], gmst[:, None], counts)
    seconds = {"swelter": time.process_time() - start}

    def cost(parameters: np.ndarray, count: np.ndarray) -> float:
        location, slope, scale, c = parameters
        drawn = np.repeat(record, count), c, location + slope * np.repeat(gmst, count), scale
        return -genextreme.logpdf(*drawn).sum()

    # SciPy starts from the truth, which spares it most of the search.
    first, free = (LOCATION, SLOPE, SCALE, 0.1), (None, None)
    bounds = [free, free, (1e-3, None), (-SHAPE_BOUND, SHAPE_BOUND)]
    start = time.process_time()
    theirs = [minimize(cost, first, (each,), "Nelder-Mead", bounds=bounds).fun for each in counts]
    seconds["scipy"] = time.process_time() - start
    if find_spec("pyextremes"):  # which has no covariates, so its fit is the simpler one
        from pyextremes.models import Distribution

        start = time.process_time()
        for count in counts:
            Distribution(pd.Series(np.repeat(record, count)), "genextreme")
        seconds["pyextremes"] = time.process_time() - start
    ours = np.column_stack([fits.intercept, fits.slopes, fits.scale, -fits.shape])
    costs = pd.DataFrame({"swelter": list(map(cost, ours, counts)), "scipy": theirs})
    worse = (costs.sub(costs.min(axis=1), axis=0) > 1e-3).sum()
    table = pd.DataFrame({"seconds": seconds, "worse_fits": worse})
    return table.assign(times_slower=table["seconds"] / seconds["swelter"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = parser.add_subparsers(required=True)
    for function, option, default in (
        (coverage, "--records", 2000),
        (checks, "--records", 500),
        (gaps, "--records", 300),
        (speed, "--resamples", 1000),
    ):
        part = parts.add_parser(function.__name__)
        part.add_argument(option, type=int, default=default)
        part.set_defaults(function=function)
    chosen = vars(parser.parse_args())
    print(chosen.pop("function")(**chosen).round(3).to_string())
