"""Time, memory and registry of a map of synthetic cells, and whether it finds a planted gradient.

    python benchmarks/grid.py [--rows 25] [--columns 40]

The soil's effect grows from nothing in the west to 1.5 K in the east. The cells' temperature and
soil are written to a file first, which is not timed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import xarray as xr

from swelter.extension import Request
from swelter.study.document import as_text
from swelter_plugins.sources.synthetic import Synthetic

EAST = 1.5


def write_study(folder: Path, rows: int, columns: int) -> Path:
    """Write sixty summers on a grid of one degree, and their study."""
    world = {
        "years": "1964-2024",
        "domain": {"lat": [35, 34 + rows], "lon": [-10, columns - 11]},
        "resolution": 1,
        "rise": 40,
    }
    cells = {"land": 0, "land_east": EAST, "forcing": 2, "drying": 0.07, "memory": 2}
    surface = Synthetic(**world, cells=cells).read(Request(variables=("tasmax", "swvl1")))
    surface[["tasmax", "swvl1"]].to_netcdf(folder / "surface.nc")
    study = {
        "name": "map",
        "data": {
            "world": {"use": "synthetic", **world, "cells": cells},
            "surface": {"use": "gridded", "path": "surface.nc"},
        },
        "years": {"reference": "1965-1994", "train": "1965-2014", "test": "2015-2024"},
        "target": {"data": "surface", "grid": True},
        "circulation": {"data": "world", "variables": ["g500", "psl"]},
        "land": {"use": "soil-moisture", "data": "surface", "layers": ["swvl1"]},
        "forcing": {"data": "world"},
    }
    (folder / "study.yaml").write_text(as_text(study))
    return folder / "study.yaml"


def run(study: Path) -> tuple[float, int]:
    """Return the seconds that the command takes, and the most bytes that all its processes hold."""
    environment = os.environ | {"SWELTER_HOME": str(study.with_name("mlruns"))}
    command = [sys.executable, "-m", "swelter_flows", "run", study]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=study.parent, env=environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def main() -> None:
    """Run the map, and print what it cost and found."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25)
    parser.add_argument("--columns", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds, peak = run(write_study(folder, arguments.rows, arguments.columns))
        files = (
            p for p in (folder / "mlruns").rglob("*") if p.is_file() and "cache" not in p.parts
        )
        stored = sum(path.stat().st_size for path in files)
        slopes = xr.load_dataset(folder / "results" / "map" / "maps.nc")["soil_slope"]
    planted = xr.DataArray(np.linspace(0, EAST, arguments.columns), dims="lon")
    likeness = float(xr.corr(slopes, planted))
    print(f"{slopes.size:,} cells: {seconds:.0f} s, {peak / 1e9:.1f} GB of memory")
    print(f"registry, without the cache: {stored / 1e6:.0f} MB")
    print(f"correlation of the soil's slope with the planted one: {likeness:.2f}")


if __name__ == "__main__":
    main()
