"""Are planted drivers recovered? Whole studies on synthetic climates, one for each seed.

    python benchmarks/recovery.py [--seeds 8] [--design paper] [--set KEY=VALUE]...

Each climate has a humid or a desert site in turn, and a noise driver. One more has its summers'
temperatures shuffled between years. The ``demo`` design is the demo's: one soil layer, and test
years among the training years. The ``paper`` design is harder: three correlated layers, and test
years whose CO2 was never seen.
"""

import argparse
import os
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

import swelter_flows
from swelter.data.request import Request
from swelter.results import Results
from swelter.study.document import as_text, read_document
from swelter.study.load import load_studies
from swelter.study.overlay import merge

SITES = ("humid", "desert")
DESIGNS = {"demo": {}, "paper": {"years": None, "land": {"layers": None}}}


def write_study(folder: Path, seeds: int, design: str) -> Path:
    """Write a study whose variants are the climates."""
    demo = read_document(Path(str(files("swelter_flows") / "attribution" / "demo.yaml")))
    study = merge(
        merge(demo, DESIGNS[design]), {"extras": {"noise": True}, "training": {"refits": 20}}
    )
    places, first = study["sites"], 100  # the demo was made with the seeds below 100
    study["sites"] = {"humid": places["humid"]}

    def climate(number: int) -> dict:
        sites = dict.fromkeys(SITES) | {SITES[number % 2]: places[SITES[number % 2]]}
        return {"seed": number, "data": {"world": {"seed": first + number}}, "sites": sites}

    study = merge(study, climate(0))
    path = folder / "recovery.yaml"
    path.write_text(as_text(study))
    world = load_studies(path)["base"].data["world"]
    tasmax = world.read(Request(variables=("tasmax",)))["tasmax"].sel(site="humid").to_series()
    rng = np.random.default_rng(0)
    shuffled = tasmax.groupby([tasmax.index.month, tasmax.index.day]).transform(rng.permutation)
    shuffled.rename("tasmax").rename_axis("date").to_csv(folder / "shuffled.csv")
    variables = {"tasmax": {"name": "tasmax", "units": "degC"}}
    table = {"use": "table", "path": "shuffled.csv", "variables": variables}
    study["variants"] = {f"seed {number}": climate(number) for number in range(1, seeds)} | {
        "shuffled": {"data": {"shuffled": table}, "target": {"data": "shuffled"}}
    }
    path.write_text(as_text(study))
    return path


def peak_distances(results: Results, study: Path, cells: pd.DataFrame) -> list[float]:
    """Return how many cells each mean absolute g500 map peaks from the planted pattern's peak."""
    distances, studies = [], load_studies(study)
    for site, variant in cells.itertuples(index=False):
        with results.shap(site, variant) as shap:
            found = abs(shap.maps.sel(field="g500", time=shap.explained)).mean("time")
            planted = studies[variant].data["world"].pattern(site)
            ours, theirs = (np.unravel_index(m.values.argmax(), m.shape) for m in (found, planted))
        distances.append(float(np.hypot(*np.subtract(ours, theirs))))
    return distances


def main() -> None:
    """Run the climates and print how close they come."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--design", choices=DESIGNS, default="demo")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SWELTER_HOME"] = f"{scratch}/mlruns"
        study = write_study(Path(scratch), arguments.seeds, arguments.design)
        results = Results(swelter_flows.run(study, arguments.overrides, f"{scratch}/out").folder)
        shares = results.table("shares").query("level == 'driver' and variant != 'shuffled'")
        peaks = peak_distances(results, study, shares[["site", "variant"]].drop_duplicates())
        shuffled = results.table("claims", variant="shuffled")

    shares["error"] = shares.share - shares.true_share
    shares["miss"] = shares.error.abs()
    shares["held"] = shares.true_share.between(shares.low, shares.high)
    columns = ["site", "variant", "name", "share", "low", "high", "true_share"]
    print(shares[columns].round(1).to_string(index=False), end="\n\n")
    means = shares.groupby("name", sort=False)[["share", "true_share", "error", "miss", "held"]]
    print(means.mean().round(2), end="\n\n")
    planted = shares.query("name != 'noise'")
    print(f"mean miss of the planted drivers: {planted.miss.mean():.1f} points")
    print(f"90% intervals that hold the truth: {planted.held.sum()} of {len(planted)}")
    print(f"cells between the found and the planted peak: {np.round(peaks, 1).tolist()}")
    print(f"claims with shuffled labels: {shuffled.status.tolist()}")


if __name__ == "__main__":
    main()
