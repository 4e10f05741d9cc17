"""Skill, coverage and reliability of a forecast study's blend, with its time and memory.

    python benchmarks/forecast_skill.py STUDY [--set KEY=VALUE]... [--reducers]

The study runs as `swelter run` would, in an empty home. With --reducers it runs once with each
built-in reducer for all its predictors, and the two blends are compared on the same weeks.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure

from swelter.forecast.report.findings import pooled_reliability
from swelter.forecast.scoring.skill import SEASONS, resampled_skill
from swelter.results import Results
from swelter.study.document import read_document

REDUCERS = ("eof", "autoencoder")


def run(study: Path, overrides: list[str], folder: Path) -> Results:
    """Run a study, and print what it took and how its blend did."""
    folder.mkdir(parents=True, exist_ok=True)
    sets = (f"--set={each}" for each in overrides)
    usage = measure("-m", "swelter_flows", "run", str(study), "--out=results", *sets, cwd=folder)
    print(f"{usage.seconds:.0f} s, {usage.processor_seconds:.0f} s of CPU, {usage.peak_gb:.1f} GB")
    results = Results(folder / "results")
    skill = results.table("skill")
    blend = skill[skill["model"] == "blend"]
    scores = ["rmse", "climatology_rmse", "crps", "rpss", "interval_coverage"]
    scores += [f"coverage_{name}" for name in SEASONS]
    print(blend.groupby("lead")[scores].mean().round(3).to_string())
    print(skill.pivot_table("rmse", ["model", "region"], "lead").loc[["blend"]].round(2))
    print(skill.pivot_table("rmse", "model", "lead").round(3))
    for by in (["event"], ["event", "lead"]):
        bins = pooled_reliability(results.table("reliability"), by)
        misses = 100 * (bins["frequency"] - bins["probability"]).abs()
        print(
            f"Reliability by {' and '.join(by)}: {(misses <= 5).sum()} of {len(bins)} well-filled "
            f"bins are within 5 points, and the worst is {misses.max():.1f} off."
        )
    return results


def compare(first: Results, second: Results) -> None:
    """Print by how much the second blend's RMSE is below the first's, with a 90% interval."""
    errors = []
    for results in (first, second):
        blend = results.table("forecasts").query("model == 'blend'")
        blend = blend.assign(error=blend["forecast"] - blend["observed"])
        errors.append(blend.pivot_table("error", ["lead", "valid"], "region"))
    rows = {}
    for lead in errors[0].index.unique("lead"):
        reference, other = (each.loc[lead].to_numpy() for each in errors)
        rows[lead] = 100 * np.quantile(resampled_skill(other, reference, 0), [0.5, 0.05, 0.95])
    print(pd.DataFrame(rows, ["gain (%)", "low", "high"]).round(2))


def main() -> None:
    """Run the study, or the comparison."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--reducers", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    chosen = parser.parse_args()
    study = chosen.study.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (chosen.keep or Path(scratch)).absolute()
        if not chosen.reducers:
            run(study, chosen.set, folder)
            return
        results = []
        for name in REDUCERS:
            print(name)
            blocks = [block | {"reduce": name} for block in read_document(study)["predictors"]]
            overrides = [*chosen.set, f"predictors={json.dumps(blocks)}"]
            results.append(run(study, overrides, folder / name))
        compare(*results)


if __name__ == "__main__":
    main()
