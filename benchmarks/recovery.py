"""Are planted drivers recovered? Whole studies on the demo's climate, one for each seed.

    python benchmarks/recovery.py [--seeds 8] [--method paper] [--set KEY=VALUE]...

The climates have a humid and a desert site in turn. Each study also gets a driver with no effect,
and in the desert the soil has none. ``--method paper`` turns degrees on, so that they can be
compared, and trains ``convnext`` with quick settings in place of tuning.
"""

import argparse
import os
import tempfile

import pandas as pd

import swelter
from swelter.kinds import kind_named
from swelter.study.document import read_document
from swelter.study.overlay import merge

SITES = ("humid", "desert")
FIRST_SEED = 200  # the method was developed on the seeds below
METHODS = {
    "swelter": {"training": {"members": None, "refits": None}},
    "paper": {
        "method": "paper",
        "degrees": True,
        "training": {"epochs": 40, "learning_rate": 0.002, "batch_size": 64},
        "tuning": {"trials": 0},
    },
}


def study_of(seeds: int, method: str) -> dict:
    """Return a study whose variants are the climates."""
    demo = merge(read_document(kind_named("attribution").file("demo.yaml")), METHODS[method])
    places = demo.pop("sites")

    def climate(number: int) -> dict:
        site = SITES[number % 2]
        sites = {SITES[0]: None} | {site: places[site]}
        return {"seed": number, "data": {"world": {"seed": FIRST_SEED + number}}, "sites": sites}

    variants = {f"seed {number}": climate(number) for number in range(1, seeds)}
    study = merge(demo, climate(0) | {"drivers": {"index": {"data": "world"}}})
    return study | {"variants": variants}


def errors(table: pd.DataFrame, found: str, true: str, by: list[str]) -> pd.DataFrame:
    """Return the mean truth, error and absolute error, and how often the interval holds it."""
    error, held = table[found] - table[true], table[true].between(table["low"], table["high"])
    table = table.assign(truth=table[true], error=error, absolute_error=error.abs(), held=held)
    return table.groupby(by, sort=False)[["truth", "error", "absolute_error", "held"]].mean()


def main() -> None:
    """Run the climates and print how close they come."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--method", choices=METHODS, default="swelter")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SWELTER_HOME"] = f"{scratch}/mlruns"
        study = study_of(arguments.seeds, arguments.method)
        results = swelter.run(study, arguments.overrides, f"{scratch}/out")
        decades, shares, claims = map(results.table, ("decades", "shares", "claims"))

    latest = decades[decades["years"] == decades["years"].iloc[-1]].dropna(subset="true_value")
    print(f"Degrees of {latest['years'].iloc[0]}:")
    print(errors(latest, "value", "true_value", ["days", "quantity"]).round(2), end="\n\n")
    print("Shares, in points:")
    drivers = shares.query("level == 'driver' and name != 'index'")
    print(errors(drivers, "share", "true_share", ["name"]).round(2), end="\n\n")
    soil = claims["claim"].str.contains("soil")
    void = claims["claim"].str.contains("index") | (soil & (claims["site"] == "desert"))
    real = claims["claim"].str.contains("warming") | (soil & ~void)
    for name, chosen in (("no effect", void), ("an effect", real)):
        print(f"Claims of drivers with {name}: {claims['status'][chosen].value_counts().to_dict()}")


if __name__ == "__main__":
    main()
