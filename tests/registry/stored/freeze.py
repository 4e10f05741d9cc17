"""Store a tiny bundle of each kind, with the synthetic data of its last two years.

    python tests/registry/stored/freeze.py

Run this once for each new `swelter.saved.FORMAT`. What is stored is never made again: it stands
for the bundles that users hold. The names are awkward on purpose.
"""

import os
import tempfile
from pathlib import Path

import swelter_flows
from swelter.data.request import Request
from swelter.registry.reading import find_version, study_run_of
from swelter.registry.store import connect
from swelter.registry.tags import SHARED
from swelter.saved import FORMAT
from swelter.study.document import as_text
from swelter.util.files import remove
from swelter_plugins.sources.synthetic import Synthetic

PLACE = {"lat": 46.5, "lon": 3.5}
WORLD = {
    "years": "1990-2005",
    "domain": {"lat": [42.5, 50], "lon": [-2.5, 7.5]},
    "ocean": {"lat": [42.5, 45], "lon": [-2.5, 0]},
    "sites": {"São Tomé": PLACE | {"teleconnection": 1.5}},
}
ATTRIBUTION = {
    "sites": {"São Tomé": PLACE},
    "years": {"reference": "1991-2004", "train": "1995-2004", "test": 2005},
    "target": {"data": "world"},
    "circulation": {"data": "world", "variables": ["g500"]},
    "land": {"use": "spei", "data": "world"},
    "forcing": {"data": "world"},
    "training": {"members": 2, "refits": 0, "epochs": 6, "learning_rate": 0.003},
    "explainer": {"use": "expected-gradients", "background": 16, "draws": 16},
}
FORECAST = {
    "tuning": {"trials": 0},
    "years": {"train": "1992-2002", "validation": "2003-2004", "test": 2005},
    "leads": [1, 2],
    "response": {"data": "world"},
    "predictors": [
        {"data": "world", "variables": ["ts"], "components": 2, "regions": {"sea": WORLD["domain"]}}
    ],
    "forecasters": [
        {"use": "eesn", "members": 2, "units": 10},
        {"use": "random-forest", "trees": 4},
        "ridge",
        "damped-persistence",
    ],
}
EXTREMES = {
    "data": {"world": {"use": "synthetic", **WORLD, "years": "1966-2005"}},
    "target": {"data": "world", "days": 3},
    "warming": {"data": "world", "change": 1},
    "event": 2005,
    "resamples": 200,
}
KINDS = {
    "attribution": (ATTRIBUTION, "", ("g500", "tasmax", "tasmin", "pr", "co2")),
    "forecast": (FORECAST, ".blend", ("tas", "ts")),
    "extremes": (EXTREMES, "", ()),
}


def freeze(kind, folder):
    settings, suffix, variables = KINDS[kind]
    name, data = f"{kind} d été", {"world": {"use": "synthetic", **WORLD}}
    study = {"name": name, "kind": kind, "data": data, **settings}
    Path("study.yaml").write_text(as_text(study), encoding="utf-8")
    swelter_flows.run("study.yaml")
    model = f"{name}.São Tomé.base{suffix}"
    client = connect()
    whole = study_run_of(client.get_run(find_version(model).run_id), client)
    client.set_tag(whole.info.run_id, SHARED, "{}")
    for picture in ("figures", "report.html"):  # they are large, and no release reads them
        remove(Path(swelter_flows.show_model(model)["study_folder"], picture))
    swelter_flows.export_model(model, folder / f"{kind}.zip", with_data=True)
    if variables:
        inputs = Synthetic(**WORLD).read(Request(variables=variables))[list(variables)]
        inputs.sel(time=slice("2004", None)).to_netcdf(folder / f"{kind}.nc")


if __name__ == "__main__":
    folder = Path(__file__).absolute().with_name(f"format-{FORMAT}")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SWELTER_HOME"] = "mlruns"
        for kind in KINDS:
            freeze(kind, folder)
