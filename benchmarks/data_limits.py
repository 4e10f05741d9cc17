"""How the check of new data does on real observations: false alarms, and faults that it finds.

    python benchmarks/data_limits.py FOLDER_OF_REAL_STUDIES

The limits come from the first or the last 10 years of each record, or from its first half, and
every other year must pass them. Then faults are planted in the last days of a feed, which ends in
each of four seasons in turn.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, SwelterError
from swelter.retraining.limits import TrainingRange, check_limits, measure_limits
from swelter.study.load import BASE, load_studies
from swelter.util.reductions import numpy_reductions

Change = Callable[[np.ndarray], np.ndarray]
TEMPERATURES = ("tas", "tasmax", "tasmin")
FAULTS: dict[str, tuple[tuple[str, ...] | None, int, Change]] = {
    "degF, 1 day": (TEMPERATURES, 1, lambda x: 1.8 * x + 32),
    "degF, 7 days": (TEMPERATURES, 7, lambda x: 1.8 * x + 32),
    "zeros, 3 days": (TEMPERATURES, 3, np.zeros_like),
    "zeros, 7 days": (TEMPERATURES, 7, np.zeros_like),
    "zeros, 6 weeks": (TEMPERATURES, 42, np.zeros_like),
    "stuck, 4 days": (None, 4, lambda x: x * 0 + x[0]),
    "stuck, 7 days": (None, 7, lambda x: x * 0 + x[0]),
    "stuck, 14 days": (None, 14, lambda x: x * 0 + x[0]),
    "rain x 10, 6 weeks": (("pr",), 42, lambda x: 10 * x),
    "rain x 10, a year": (("pr",), 365, lambda x: 10 * x),
    "rain in inches, a year": (("pr",), 365, lambda x: x / 25.4),
}


def records(folder: Path) -> Iterator[tuple[str, DataRequest, xr.Dataset]]:
    """Yield each variable that the studies read, in all its years and months."""
    seen = set()
    for path in sorted(folder.glob("*.yaml")):
        try:
            study = load_studies(path)[BASE]
        except SwelterError as error:
            print(f"Passed over: {error.cause}")
            continue
        for need in study.needs():
            for name in need.request.variables:
                request = need.request.replace(variables=(name,), start=None, end=None, months=None)
                if (key := (repr(study.data[need.data]), name)) in seen:
                    continue
                seen.add(key)
                data = read_source(study.data[need.data], request, need.data).compute()
                yield f"{path.stem} {name}", DataRequest(need.data, request), data


def refusal(data: xr.Dataset, need: DataRequest, limits: list[TrainingRange]) -> str | None:
    """Return why some data are refused, if they are."""
    try:
        check_limits(data, need, limits)
    except DataError as error:
        return error.cause
    return None


@numpy_reductions()
def main(folder: Path) -> None:
    """Print every false alarm, and the share of each fault that is found."""
    planted, found, alarms, years_checked = Counter[str](), Counter[str](), 0, 0
    for label, need, data in records(folder):
        (name,), years = need.request.variables, np.unique(data.time.dt.year)
        for trained in (years[:10], years[-10:], years[: len(years) // 2]):
            limits = measure_limits(data.sel(time=data.time.dt.year.isin(trained)), need)
            years_checked += len(years) - len(trained)
            if why := refusal(data, need, limits):
                alarms += 1
                print(f"False alarm, {label}, limits from {trained[0]}-{trained[-1]}: {why}")
        for fault, (names, days, change) in FAULTS.items():
            if not (name in names if names else name.startswith(("tas", "g5", "psl", "sst"))):
                continue
            for end in (f"{y}-{m:02}-20" for y in years[-8:-2:2] for m in (1, 4, 7, 10)):
                feed = data.sel(time=slice(end)).isel(time=slice(-400, None)).copy(deep=True)
                values = feed[name].to_numpy()[-days:]
                if np.isfinite(values).reshape(days, -1).any(axis=1).mean() > 0.95:
                    values[:] = np.where(np.isfinite(values), change(values), np.nan)
                    row = f"{fault}, {label}" if name == "pr" else fault
                    planted[row] += 1
                    found[row] += bool(refusal(feed, need, limits))
    print(f"{alarms} false alarms in {years_checked} unseen years of a variable")
    for fault in sorted(planted):
        print(f"{fault:<36} {found[fault]} of {planted[fault]} found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
