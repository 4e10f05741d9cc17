"""The disk that a study takes with some variants or sites, and with ten times as many.

    python benchmarks/disk.py [--count 10] [--of variants|sites]

The data are synthetic, and the networks small. The target is at most twelve times the disk.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import measure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from studies import PLACE, write_study

PARTS = {
    "registry": ("mlruns/artifacts/**/*", "mlruns/mlflow.db"),
    "home": ("mlruns/**/*",),
    "results": ("results/**/*",),
}


def megabytes(count: int, of: str) -> dict[str, float]:
    """Run a study of so many variants or sites in a new home, and return the size of each part."""
    if of == "variants":
        many = {f"seed-{n}": {"seed": n} for n in range(1, count)}
    else:
        many = {f"site-{n}": PLACE | {"lon": PLACE["lon"] + n / count} for n in range(1, count)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        quick = {"architecture": {"use": "logistic"}, "training": {"refits": 0}}
        study = write_study(folder, **quick, **{of: many})
        measure("-m", "swelter_flows", "run", str(study), cwd=folder)
        return {
            name: sum(f.stat().st_size for p in patterns for f in folder.glob(p) if f.is_file())
            / 1e6
            for name, patterns in PARTS.items()
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--of", choices=["variants", "sites"], default="variants")
    arguments = parser.parse_args()
    few, many = (megabytes(factor * arguments.count, arguments.of) for factor in (1, 10))
    for part in PARTS:
        print(f"{part:<10}{few[part]:8.1f} MB{many[part]:8.1f} MB{many[part] / few[part]:6.1f} x")
