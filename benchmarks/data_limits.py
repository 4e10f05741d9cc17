"""How the check of new data does on real observations: false alarms, and faults that it finds.

    python benchmarks/data_limits.py FOLDER_OF_REAL_STUDIES

The limits come from the first or the last 10 years of each record, or from its first half, and
every other year must pass them. Then faults are planted in the last days of a feed, which ends in
each of four seasons in turn, or in each of the last values of a record that is not daily.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, SwelterError
from swelter.retraining.input_check import check_limits
from swelter.retraining.limits import TrainingRange, measure_limits
from swelter.study.load import BASE, load_studies
from swelter.util.reductions import numpy_reductions


class Fault(NamedTuple):
    """A change to the last values of the variables whose names fit some patterns."""

    patterns: str
    values: int
    change: Callable[[np.ndarray], np.ndarray]
    cells: float = 1
    """The share of the places that it touches. Under 1, only grids get it."""


FAULTS = {
    "degF, 1 day": Fault("tas*", 1, lambda x: 1.8 * x + 32),
    "zeros, 3 days": Fault("tas*", 3, np.zeros_like),
    "zeros, 7 days": Fault("tas*", 7, np.zeros_like),
    "zeros, 6 weeks": Fault("tas*", 42, np.zeros_like),
    "zeros in 5% of the cells, 1 day": Fault("tas* g* psl sst", 1, np.zeros_like, 0.05),
    "zeros in 5% of the cells, a month": Fault("tas* g* psl sst", 30, np.zeros_like, 0.05),
    "no rain in 5% of the cells, a month": Fault("pr", 30, np.zeros_like, 0.05),
    "stuck, 4 days": Fault("tas* g5* psl sst", 4, lambda x: x * 0 + x[0]),
    "stuck, 14 days": Fault("tas* g5* psl sst", 14, lambda x: x * 0 + x[0]),
    "rain in inches, a year": Fault("pr", 365, lambda x: x / 25.4),
}
SLIPS = {
    f"x {factor}, {label}": Fault("*", values, lambda x, factor=factor: factor * x)  # type: ignore[misc]
    for factor in (10, 0.1)
    for label, values in (("one value", 1), ("42 values", 42), ("365 values", 365))
}


def records(folder: Path) -> Iterator[tuple[str, DataRequest, xr.Dataset]]:
    """Yield each variable that the studies read, in all its years and months."""
    seen = set()
    for path in sorted(folder.glob("*.yaml")):
        try:
            study = load_studies(path)[BASE]
            for need in study.needs():
                for names in [(name,) for name in need.request.variables] or [()]:
                    request = need.request.replace(
                        variables=names, start=None, end=None, months=None
                    )
                    if (key := (repr(study.data[need.data]), names)) not in seen:
                        seen.add(key)
                        data = read_source(study.data[need.data], request, need.data).compute()
                        yield path.stem, DataRequest(need.data, request), data
        except SwelterError as error:
            print(f"Passed over: {error.cause[:200]}")


def refusal(data: xr.Dataset, need: DataRequest, limits: list[TrainingRange]) -> str | None:
    """Return why some data are refused, if they are."""
    try:
        check_limits(data, need, limits)
    except DataError as error:
        return error.cause
    return None


def faulty_feeds(data: xr.Dataset, name: str, fault: Fault) -> Iterator[xr.Dataset]:
    """Yield the record up to some days, with a fault in its last values."""
    years, random = np.unique(data.time.dt.year), np.random.default_rng(0)
    ends = [f"{year}-{month:02}-20" for year in years[-8:-2:2] for month in (1, 4, 7, 10)]
    if data[name].attrs.get("spacing", "daily") != "daily":
        ends = list(data["time"].to_numpy()[-6:])
    for end in ends:
        feed = data.sel(time=slice(end)).isel(time=slice(-400, None)).copy(deep=True)
        if feed.sizes["time"] < fault.values:
            continue
        values = feed[name].to_numpy()[-fault.values :].reshape(fault.values, -1)
        if np.isfinite(values).any(axis=1).mean() > 0.95:
            places = np.flatnonzero(np.isfinite(values).any(axis=0))
            chosen = random.choice(places, math.ceil(fault.cells * len(places)), replace=False)
            values[:, chosen] = fault.change(values[:, chosen]) + 0 * values[:, chosen]
            feed[name][-fault.values :] = values.reshape(-1, *feed[name].shape[1:])
            yield feed


@numpy_reductions()
def main(folder: Path) -> None:
    """Print every false alarm, and the share of each fault that is found."""
    planted, caught, alarms, years_checked = Counter[str](), Counter[str](), 0, 0
    for study, need, data in records(folder):
        name, years = str(next(iter(data))), np.unique(data.time.dt.year)
        for trained in (years[:10], years[-10:], years[: len(years) // 2]):
            limits = measure_limits(data.sel(time=data.time.dt.year.isin(trained)), need)
            years_checked += len(years) - len(trained)
            if why := refusal(data, need, limits):
                alarms += 1
                print(f"False alarm, {study}, limits from {trained[0]}-{trained[-1]}: {why}")
        spacing = data[name].attrs.get("spacing", "daily")
        for label, fault in (FAULTS if spacing == "daily" else {}).items() | SLIPS.items():
            fits = any(fnmatchcase(name, pattern) for pattern in fault.patterns.split())
            if fits and (fault.cells == 1 or "lat" in data.dims):
                row = f"{spacing} {name}: {label}" if label in SLIPS else label
                for feed in faulty_feeds(data, name, fault):
                    planted[row] += 1
                    caught[row] += bool(refusal(feed, need, limits))
    print(f"{alarms} false alarms in {years_checked} unseen years of a variable")
    for row in sorted(planted):
        print(f"{row:<44} {caught[row]} of {planted[row]} found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
