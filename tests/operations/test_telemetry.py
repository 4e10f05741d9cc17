"""Prefect and MLflow report their use from the moment they are imported, unless told not to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import typer

import swelter_flows
from growing import NAME
from swelter_flows.cli import app
from swelter_flows.servers.prefect import server_environment

STORED = Path(__file__).parents[1] / "registry" / "stored"

# Each use runs in a fork of a process that has imported neither, and ends on asking for one.
DRIVER = """
import importlib, json, os, pkgutil, sys
import swelter, swelter_flows

class FirstImport:
    def find_spec(self, name, path=None, target=None):
        if name in ("mlflow", "prefect"):
            end("off" if os.environ.get("DO_NOT_TRACK") == "true" else f"{name} would report")

def end(verdict):
    print(f"\\n{use} -> {verdict}", flush=True)
    os._exit(0)

def command(words):
    swelter_flows.cli.app(words.split(), standalone_mode=False)

use = "importing every module"
sys.meta_path.insert(0, FirstImport())
for package in (swelter, swelter_flows):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
names = {name: getattr(swelter, name) for name in swelter_flows.__all__}
for use in json.loads(sys.argv[1]):
    if not os.fork():
        try:
            eval(use, names | {"command": command})
        except Exception as error:
            end(f"failed: {error!r}")
        end("off")
    os.wait()
"""
STUDY = "'study.yaml'"
FUNCTIONS = {
    **dict.fromkeys(["check", "fetch"], STUDY),
    **dict.fromkeys(["run", "retrain"], f"{STUDY}, ['seed=1']"),
    **dict.fromkeys(["demo", "list_models", "prune", "schedules", "serve_schedules"], ""),
    **dict.fromkeys(["show_model", "promote", "export_model", "pin", "unpin"], repr(NAME)),
    **dict.fromkeys(["load_model", "predict"], f"'{NAME}.members/1'"),
    "compare": f"['{NAME}']",
    "event": f"'{NAME}', '2010-07-01', '2010-07-02'",
    "import_model": "'bundle.zip'",
    "schedule": f"{STUDY}, '@daily'",
}
COMMANDS = {
    **dict.fromkeys(["check", "fetch"], "study.yaml"),
    **dict.fromkeys(["run", "retrain"], "study.yaml --set seed=1"),
    **dict.fromkeys(["demo", "models list", "models prune", "plugins"], ""),
    **{f"models {verb}": NAME for verb in ("show", "promote", "export", "pin", "unpin")},
    "predict": f"{NAME}.members/1",
    "event": f"{NAME} 2010-07-01 2010-07-02",
    "compare": NAME,
    "models import": "bundle.zip",
    "schedule": "study.yaml --cron @daily",
}
# These reach the two libraries only through the others, or in a server that the next test covers.
ELSEWHERE = {
    *("init", "inspect", "record", "record_forecasts", "unschedule", "ui", "open_ui"),
    *("retract", "retract_forecasts"),
    *("new_plugin", "check_installed_plugin", "plugins new", "plugins check"),
}


def test_no_command_or_function_imports_either_before_telemetry_is_off(
    undisturbed, tmp_path, prefect_api
):
    shutil.copytree(undisturbed, folder := tmp_path / "copy")
    shutil.copy(STORED / "format-1" / "attribution.zip", folder / "bundle.zip")
    uses = [f"{name}({arguments})" for name, arguments in FUNCTIONS.items()]
    uses += [f"command('{name} {arguments}')" for name, arguments in COMMANDS.items()]
    done = subprocess.run(
        [sys.executable, "-c", DRIVER, json.dumps(uses)],
        cwd=folder,
        env={"DO_NOT_TRACK": "false", "SWELTER_WORKERS": "0", "PREFECT_API_URL": prefect_api},
        capture_output=True,
        text=True,
    )
    verdicts = dict(line.split(" -> ") for line in done.stdout.splitlines() if " -> " in line)
    assert verdicts == dict.fromkeys(uses, "off"), done.stderr


def test_that_covers_every_command_and_function():
    commands = set()
    for name, each in typer.main.get_command(app).commands.items():
        commands |= {f"{name} {verb}" for verb in getattr(each, "commands", ())} or {name}
    functions = {name for name in swelter_flows.__all__ if name.islower()}
    assert commands | functions <= {*COMMANDS, *FUNCTIONS, *ELSEWHERE}


def test_the_libraries_obey_what_their_servers_are_given(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    script = """
import mlflow.telemetry, prefect.analytics, prefect.settings
print(mlflow.telemetry.get_telemetry_client(), prefect.analytics.is_telemetry_enabled(),
      prefect.settings.get_current_settings().server.analytics_enabled)
"""
    found = subprocess.check_output([sys.executable, "-c", script], env=server_environment())
    assert found.split() == [b"None", b"False", b"False"]
