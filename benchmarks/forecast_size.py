"""Time and peak memory of the forecast paper's whole study, and of global principal components.

    python benchmarks/forecast_size.py study [--regions 5]
    python benchmarks/forecast_size.py components [--years 45]

``study`` runs examples/merra2.yaml through `swelter run` with its data replaced by the synthetic
climate on a 5-degree grid: 1,924 training weeks, 1,512 predictors, four leads, both models.

``components`` takes daily global fields at 0.5 x 0.625 degrees through weekly means, EOFs and
projection. The days are made up as they are read, so the time leaves out a disk.
"""

import argparse
import json
import tempfile
from pathlib import Path

from measuring import measure
from rich.console import Console
from rich.table import Table

SITES = {
    "west": (42, -115),
    "southwest": (33, -104),
    "midwest": (43, -93),
    "southeast": (34, -85),
    "northeast": (43, -74),
}
LIMIT_GB, LIMIT_MINUTES = 6, 30


def study_command(regions: int, folder: Path) -> list[str]:
    """Return Python's arguments that run the paper's study for its first few regions."""
    source = {
        "use": "synthetic",
        "years": "1980-2024",
        "domain": {"lat": [-22.5, 87.5], "lon": [-177.5, 177.5]},
        "resolution": 5,
        "ocean": {"lat": [30, 50], "lon": [-170, -140]},
        "sites": {name: {"lat": lat, "lon": lon} for name, (lat, lon) in SITES.items()},
    }
    changes = {"data.merra2": source, "response.regions": list(SITES)[:regions]}
    return [
        *("-m", "swelter_flows", "run", "--out", str(folder / "results")),
        str(Path(__file__).resolve().parents[1] / "examples" / "merra2.yaml"),
        *(f"--set={key}={json.dumps(value)}" for key, value in changes.items()),
    ]


def components(years: int) -> None:
    """Compute 20 components of the globe, and check that they hold three planted modes."""
    import dask.array as da
    import numpy as np
    import pandas as pd
    import xarray as xr

    from swelter.forecast.data.reduction import Reduction
    from swelter.forecast.data.values import SourceValues
    from swelter.forecast.study import Series

    random, days = np.random.default_rng(0), pd.date_range("1980", f"{1979 + years}-12-31")
    lat, lon = np.linspace(-90, 90, 361), np.arange(-180, 180, 0.625)
    modes = random.standard_normal((40, len(lat) * len(lon)), np.float32)
    strengths = random.standard_normal((len(days), 40), np.float32)
    strengths[:, :3] *= 10
    blocks = da.from_array(strengths, (14, 40))
    chunks = (blocks.chunks[0], modes.shape[1])
    values = blocks.map_blocks(lambda some: some @ modes, chunks=chunks, dtype=np.float32)
    field = (("time", "lat", "lon"), values.reshape(-1, len(lat), len(lon)), {"units": "degC"})
    daily = xr.Dataset({"ts": field}, {"time": days, "lat": lat, "lon": lon})
    globe = {"globe": {"lat": [-90, 90], "lon": [-180, 180]}}
    series = Series(
        data="made-up",
        variable="ts",
        regions=globe,
        default_regions=(),
        components=20,
        reduce="eof",
    )
    source = SourceValues(daily, series)
    reduction = Reduction.fit(source, tuple(range(1980, 1980 + years)))
    assert reduction.predictors(source).shape == (52 * years, 21)
    assert abs(reduction.regions["globe"]["explained"][1:4].sum() - 300 / 337) < 0.02


def main() -> None:
    """Run one measurement, and print it beside its limits."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["study", "components"])
    parser.add_argument("--regions", type=int, default=len(SITES))
    parser.add_argument("--years", type=int, default=45)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.inside:
        components(chosen.years)
        return
    with tempfile.TemporaryDirectory() as folder:
        if chosen.part == "study":
            what = f"Study, {chosen.regions} of 5 regions (limit {LIMIT_MINUTES} min on two cores)"
            command = study_command(chosen.regions, Path(folder))
        else:
            what = f"Global components, {chosen.years} years"
            command = [__file__, "components", f"--years={chosen.years}", "--inside"]
        usage = measure(*command, cwd=Path(folder))
    wall, cpu, peak = usage.seconds / 60, usage.processor_seconds / 60, usage.peak_gb
    table = Table("What", "Wall, min", "CPU, min", "Peak, GB", f"Of {LIMIT_GB} GB")
    table.add_row(what, f"{wall:.1f}", f"{cpu:.1f}", f"{peak:.2f}", f"{peak / LIMIT_GB:.0%}")
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
