"""Are the extreme-value fits right, stable and quick? Simulations, and a race with SciPy.

    python benchmarks/extremes.py coverage [--records 500]
    python benchmarks/extremes.py gaps [--records 300]
    python benchmarks/extremes.py speed [--resamples 1000]
    python benchmarks/extremes.py command [STUDY]

``coverage`` draws records from known distributions with SciPy, and counts the intervals that hold
the truth. ``gaps`` cuts gaps into daily records, and compares the change in intensity with that of
the whole record. ``speed`` fits the same resamples here and with SciPy's optimiser in a loop.
``command`` times ``swelter run``, or ``swelter demo extremes``, in an empty home.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import swelter
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.stats import genextreme

from swelter.extremes.fit import fit_record
from swelter.extremes.likelihood import SHAPE_BOUND, fit_gev
from swelter.extremes.maxima import Season, yearly_extremes
from swelter.extremes.yearly_record import YearlyRecord

LOCATION, SLOPE, SCALE, CHANGE = 35.0, 2.0, 1.2, 1.2
ABSURD_DEGREES = 10
"""A 100-year level that is so far from the truth is absurd."""


def global_mean(years: int) -> pd.Series:
    """Return the last years of a warming that gathers pace from 1950, less its value in 2024."""
    year = np.arange(2025 - years, 2025)
    return pd.Series(CHANGE * (np.clip(year - 1950, 0, None) / 74) ** 1.5 - CHANGE, year)


def coverage(records: int) -> pd.DataFrame:
    """Return how often the 95% intervals hold the truth, for an event of 1 in 10 years."""
    rows = []
    for years, shape in ((40, -0.2), (70, -0.2), (40, 0.0), (70, 0.0)):
        gmst, today = global_mean(years), genextreme(-shape, LOCATION, SCALE)
        event = today.isf(0.1)
        with np.errstate(divide="ignore"):
            ratio = 0.1 / today.sf(event + SLOPE * CHANGE)
        truth = {
            "intensity_change": SLOPE * CHANGE,
            "return_period": 10,
            "probability_ratio": ratio,
        }
        for seed in range(records):
            values = today.rvs(years, random_state=seed) + SLOPE * gmst
            fit = fit_record(values, gmst.to_frame("gmst"), seed=seed)
            found = vars(fit.numbers(event, CHANGE))
            error = abs(fit.levels([100], fit.climate())[0][0] - today.isf(0.01))
            held = {key: found[key].low <= true <= found[key].high for key, true in truth.items()}
            rows.append(
                {"years": years, "shape": shape, "error": error, "failed": fit.failed} | held
            )
    return (
        pd.DataFrame(rows)
        .groupby(["shape", "years"])
        .agg(
            **{f"holds {key}": (key, "mean") for key in truth},
            worst_100_year_error=("error", "max"),
            absurd=("error", lambda error: (error > ABSURD_DEGREES).sum()),
            failed_resamples=("failed", "sum"),
        )
    )


def gaps(records: int) -> pd.DataFrame:
    """Return the error in the change in intensity when the first 20 of 60 years have gaps."""
    gmst, time_axis = global_mean(60), pd.date_range("1965", "2024-12-31", name="time")
    normal = 18 + 11 * np.cos(2 * np.pi * (time_axis.day_of_year.to_numpy() - 200) / 365.25)
    normal += SLOPE * gmst[time_axis.year].to_numpy()

    def change(extremes: pd.DataFrame) -> float:
        fit = YearlyRecord.of(extremes, {"gmst": gmst}, 2024, "hot").fit(resamples=2, seed=0)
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
            true, found = (
                yearly_extremes(s.to_xarray(), days, Season(), "hot") for s in (whole, cut)
            )
            for rule, table in (("swelter", found), ("keep every year", found.assign(left_out=""))):
                lost = (table["left_out"] != "").sum()
                error = change(table) - change(true)
                rows.append({"days": days, "rule": rule, "error": error, "lost": lost})
    groups = pd.DataFrame(rows).groupby(["days", "rule"])
    return groups.agg(bias=("error", "mean"), sem=("error", "sem"), years_lost=("lost", "mean"))


def speed(resamples: int) -> pd.DataFrame:
    """Return the processor time of both ways to fit, and how far each falls short of the other."""
    gmst = global_mean(70).to_numpy()
    record = genextreme.rvs(0.2, LOCATION + SLOPE * gmst, SCALE, random_state=0)
    drawn = np.random.default_rng(0).integers(70, size=(resamples, 70))
    values, covariates = record[drawn], gmst[drawn][..., None]

    start = time.process_time()
    fits, _ = fit_gev(values, covariates)
    seconds = {"swelter": time.process_time() - start}
    likelihood = {"swelter": fits.log_likelihood(values, covariates)}

    def cost(parameters: np.ndarray, x: np.ndarray, covariate: np.ndarray) -> float:
        location, slope, scale, c = parameters
        return -genextreme.logpdf(x, c, location + slope * covariate, scale).sum()

    # SciPy starts from the truth, which spares it most of the search.
    first, free = (LOCATION, SLOPE, SCALE, 0.1), (None, None)
    bounds = [free, free, (1e-3, None), (-SHAPE_BOUND, SHAPE_BOUND)]
    start = time.process_time()
    likelihood["scipy"] = [
        -minimize(cost, first, pair, "Nelder-Mead", bounds=bounds).fun
        for pair in zip(values, gmst[drawn], strict=True)
    ]
    seconds["scipy"] = time.process_time() - start
    found = pd.DataFrame(likelihood)
    shortfall = found.rsub(found.max(axis=1), axis=0)
    table = pd.DataFrame({"seconds": seconds, "worse_fits": (shortfall > 1e-3).sum()})
    return table.assign(times_slower=table["seconds"] / seconds["swelter"])


def command(study: Path | None) -> pd.DataFrame:
    """Return the times of three first runs."""
    arguments = ("run", study.resolve()) if study else ("demo", "extremes")
    rows = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            usage = swelter(*arguments, cwd=Path(folder))
        rows.append({"seconds": usage.seconds, "processor_seconds": usage.processor_seconds})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = parser.add_subparsers(required=True)
    for function, option, settings in (
        (coverage, "--records", {"type": int, "default": 500}),
        (gaps, "--records", {"type": int, "default": 300}),
        (speed, "--resamples", {"type": int, "default": 1000}),
        (command, "study", {"type": Path, "nargs": "?"}),
    ):
        part = parts.add_parser(function.__name__)
        part.add_argument(option, **settings)
        part.set_defaults(function=function)
    chosen = vars(parser.parse_args())
    print(chosen.pop("function")(**chosen).round(3).to_string())
