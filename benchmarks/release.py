"""Two installations side by side: a first run, an unchanged rerun, `check` and `predict`.

    python benchmarks/release.py STUDY MODEL OLD_PYTHON [NEW_PYTHON] [--rounds 3]

The older is swelter 0.1.0, whose defaults the newer is given with ``method: paper``. Install both
with the same extras. Each round starts in new homes, and the table has the medians. A first round
compiles the kernels, and is not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd


def seconds(python: str, study: Path, model: str, settings: list[str]) -> dict[str, float]:
    """Return what each command takes in a new home."""
    commands = {
        "run": ["run", study, *settings],
        "unchanged rerun": ["run", study, *settings],
        "check": ["check", study, *settings],
        "predict": ["predict", model],
    }
    taken = {}
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"SWELTER_HOME": f"{folder}/mlruns"}
        for name, arguments in commands.items():
            command, start = [python, "-m", "swelter_flows", *arguments], time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            taken[name] = time.perf_counter() - start
    return taken


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=lambda path: Path(path).absolute())
    parser.add_argument("model")
    parser.add_argument("old")
    parser.add_argument("new", nargs="?", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    sides = {"old": (given.old, []), "new": (given.new, ["--set", "method=paper"])}
    rounds = [
        pd.DataFrame({k: seconds(p, given.study, given.model, s) for k, (p, s) in sides.items()})
        for _ in range(1 + given.rounds)
    ]
    table = pd.concat(rounds[1:]).groupby(level=0, sort=False).median()
    print(table.assign(ratio=table["old"] / table["new"]).round(2).to_string())


if __name__ == "__main__":
    main()
