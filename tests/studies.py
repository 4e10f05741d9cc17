"""Small synthetic studies that many tests share."""

import os
import subprocess
import sys

from swelter.study.document import as_text
from swelter.study.load import parse_study
from swelter.study.overlay import merge

PLACE = {"lat": 46.5, "lon": 3.5}
SMALL = {
    "name": "small",
    "method": "paper",  # with so few epochs, the quickest
    "data": {
        "world": {
            "use": "synthetic",
            "years": "1979-2012",
            "domain": {"lat": [40, 52.5], "lon": [-7.5, 12.5]},
            "sites": {"here": PLACE},
        }
    },
    "sites": {"here": PLACE},
    "years": {"reference": "1980-2000", "train": "1980-2006", "test": "2007-2012"},
    "target": {"data": "world"},
    "circulation": {"data": "world", "variables": ["g500", "psl"]},
    "land": {"use": "soil-moisture", "data": "world"},
    "forcing": {"data": "world"},
    "training": {"members": 2, "refits": 3, "epochs": 4, "learning_rate": 0.003},
    "tuning": {"trials": 0},
    "explainer": {"use": "expected-gradients", "background": 24, "draws": 24},
    "second_explainer": "exact-shapley",  # shap takes seconds
}
DEFAULT = merge(SMALL, {"method": None, "tuning": None, "training": {"epochs": None}})
"""The same with swelter's own method, on a climate whose drivers are tangled."""
DEFAULT["data"] = merge(
    SMALL["data"],
    {
        "world": {
            "rise": 60,
            "sites": {"here": {"forcing": 3, "coupling": 0.25, "drying": 0.07, "memory": 2}},
        }
    },
)


def default_study(**changes):
    return parse_study(merge(DEFAULT, changes), "test")


def small_study(**changes):
    return parse_study(merge(SMALL, changes), "test")


def write_study(folder, base=SMALL, **changes):
    path = folder / "study.yaml"
    variants = {key: changes.pop(key) for key in ("variants",) if key in changes}
    path.write_text(as_text(merge(base, changes) | variants), encoding="utf-8")
    return path


def swelter(*arguments, cwd, **environment):
    """Run the command as a user would, with its home in ``cwd``."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SWELTER_HOME", "PREFECT_", "MLFLOW_"))
    }
    return subprocess.run(
        [sys.executable, "-m", "swelter_flows", *map(str, arguments)],
        cwd=cwd,
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=False,
    )
