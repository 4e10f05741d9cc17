"""What one site and variant of an attribution study puts into the registry."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from swelter.attribution.explain.verdicts import flaw_of
from swelter.attribution.study import AttributionStudy
from swelter.provenance import text_digest
from swelter.registry.records import FLAW, Run, RunToRegister
from swelter.results import Case, Results
from swelter_flows.engine.job import Job
from swelter_flows.engine.stages import Stored


def run_to_register(
    job: Job,
    case: Case,
    study: AttributionStudy,
    summary: Stored,
    models: Stored,
    explained: Sequence[Stored],
    tuned: Sequence[Stored],
) -> RunToRegister:
    """Return the case's run, with a child for each member and each tuning trial."""
    name = f"{study.name}.{case.place}.{case.variant}"
    results = Results(summary.path)
    shap = f"shap/{results.shap_path(*case).name}"
    ensemble = json.loads((models / "members" / "0" / "manifest.json").read_text())["ensemble"]
    days = results.table("days")
    tags = job.tags(case, days["date"].min(), days["date"].max())
    tags |= {"swelter.model": ensemble, "swelter.members": str(study.training.members)}
    if flaw := flaw_of(results.table("skill"), results.table("shares")):
        tags[FLAW] = flaw
    params = study.model_dump(mode="json", exclude={"data", "sites"})
    params["site"] = study.sites[case.place].model_dump()
    for each in tuned:  # the settings that the members were trained with, not those they replaced
        params["training"] |= json.loads((each / "best.json").read_text())
    parent = Run(
        f"{case.place}.{case.variant}",
        params=params,
        metrics=_metrics(results),
        tags=tags,
        files={path.name: path for path in sorted(summary.path.iterdir())},
        models={"ensemble": models / "ensemble"},
        versions={shap: (f"{name}.shap", "shap"), "ensemble": (name, "ensemble")},
    )
    own_shap = {path.stem: path for each in explained for path in each.path.glob("*.nc")}
    members = [
        _member(name, str(number), models / "members" / str(number), own_shap[str(number)])
        for number in range(study.training.members)
    ]
    trials = [run for each in tuned for run in Run.of_trials(each / "trials.json")]
    fingerprint = text_digest([each.digest for each in (summary, models, *explained)])
    return RunToRegister(study.name, fingerprint, parent, [*members, *trials])


def _member(name: str, number: str, folder: Path, shap: Path) -> Run:
    history = pd.read_csv(folder / "history.csv").drop(columns="epoch")
    place = f"shap/{shap.name}"
    return Run(
        f"member {number}",
        metrics={column: values.tolist() for column, values in history.items()},
        tags={"swelter.member": number},
        files={place: shap},
        models={"member": folder},
        versions={place: (f"{name}.shap", "member-shap"), "member": (f"{name}.members", "member")},
    )


def _metrics(results: Results) -> dict[str, float]:
    skill = results.table("skill").query("coverage == 100").set_index("model")
    shares = results.table("shares").query("level == 'driver'").set_index("name")
    scores = skill[["auc", "balanced_accuracy", "brier_skill"]]
    return (
        scores.loc["ensemble"].to_dict()
        | {f"auc.{model}": value for model, value in scores["auc"].drop("ensemble").items()}
        | {f"share.{driver}": value for driver, value in shares["share"].items()}
    )
