"""Does the soil claim survive another year's rain? It should not.

    python benchmarks/placebo.py STUDY.yaml [--shifts 3 6 9]

Each land proxy among the study's variants that is made from `pr` is tested with its own rain,
and with that rain shifted by whole years, round the ends of the record.
"""

import argparse

import pandas as pd

from swelter.attribution.degrees.in_process import cross_fit
from swelter.attribution.explain.claims import DRY_SOIL_HEATS, slopes_of
from swelter.attribution.samples import read_samples
from swelter.attribution.study import AttributionStudy
from swelter.extension import Request
from swelter.study.load import load_studies
from swelter.study.new_data import with_data


def margins(study: AttributionStudy, shifts: list[int]) -> pd.DataFrame:
    """Return the soil claim's margin at the study's first site, for each shift."""
    site, rows = next(iter(study.sites)), {}
    needs = study.site_needs(site)
    source = needs["land"].data
    names = {
        name for need in needs.values() if need.data == source for name in need.request.variables
    }
    weather = study.data[source].read(Request(variables=tuple(names))).compute()
    for years in shifts:
        rain = weather["pr"].roll(time=round(365.25 * years))
        own = with_data(study, {source: weather.assign(pr=rain)})
        samples = read_samples(own, site)
        rows[years] = cross_fit(samples, own).margins(slopes_of(samples.days, own))[DRY_SOIL_HEATS]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="shift")).drop(columns="unit")
    return table.assign(holds=table["low"] > 0)


def main() -> None:
    """Print the margins under each land proxy of the study's variants."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--shifts", type=int, nargs="+", default=list(range(3, 25, 3)))
    arguments = parser.parse_args()
    studies = reversed(load_studies(arguments.study).values())
    by_proxy = {
        study.land.name: study for study in studies if study.land and "pr" in study.land.variables
    }
    for name, study in by_proxy.items():
        print(f"{name}\n{margins(study, [0, *arguments.shifts]).round(2)}\n", flush=True)


if __name__ == "__main__":
    main()
