"""The stages that turn networks and their explanations into tables and saved models."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution import scoring
from swelter.attribution.degrees.networks.model import NetworkDegrees
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.explain.conclusions import conclusions
from swelter.attribution.explain.values import pool, with_context
from swelter.attribution.model import Ensemble, save_member
from swelter.attribution.skill import Calibration
from swelter.attribution.study import AttributionStudy
from swelter.extension.networks.member import Member
from swelter.results import Case, Results
from swelter.saved import seal
from swelter.tables import read_table, write_tables
from swelter.util.files import digest
from swelter_flows.attribution.degrees import decades_in
from swelter_flows.attribution.learning import Trained, TrainingSetup
from swelter_flows.engine.stages import Stored, stage


@stage("train", "Scoring")
def score(out: Path, setup: TrainingSetup, members: Sequence[Trained], baseline: Trained) -> None:
    """Score the ensemble beside both baselines, and calibrate it."""
    scored = scoring.score(
        setup.samples(),
        np.array([member.log_odds() for member in members]),
        baseline.log_odds()[None],
        setup.training.multiplier,
        setup.seed,
    )
    write_tables({"days": scored.days, "skill": scored.skill}, out)
    (out / "calibration.json").write_text(json.dumps(dataclasses.asdict(scored.calibration)))


@stage("report", "Summarising")
def summarise(
    out: Path,
    case: Case,
    study: AttributionStudy,
    setup: TrainingSetup,
    scored: Stored,
    explained: Sequence[Stored],
    refitted: Sequence[Stored],
    adjusted: Stored | None,
    others: Sequence[Stored],
) -> None:
    """Write a case's result files: shares, degrees and claims, and the tables of earlier stages."""
    samples = setup.samples()
    test = samples.split("test")
    earlier = [path for each in (setup.site, scored, *others) for path in each.path.glob("*.csv")]
    tables = {path.stem: read_table(path) for path in sorted(earlier)}
    days = tables["days"][tables["days"]["split"] == "test"]

    shap = pool(xr.load_dataset(each / "pool.nc") for each in explained)
    shap["explained"] = "time", days["explained"].to_numpy() == 1
    shap = with_context(shap, samples.fields, test, samples.layout, study, *case)
    shap.attrs["target_units"] = samples.days.attrs["units"]
    pools = [each / "pool.nc" for each in refitted if (each / "pool.nc").exists()]
    refits = pool(map(xr.load_dataset, pools)) if pools else None

    degrees = decades_in(adjusted, setup, study) if adjusted else None
    concluded = conclusions(shap, refits, degrees, samples, tables["skill"], study)
    tables |= concluded | {"checks": pd.concat([concluded["checks"], tables["checks"]])}
    write_tables(tables, out, site=case.place, variant=case.variant)
    path = Results(out).shap_path(*case)
    path.parent.mkdir()
    shap.to_netcdf(path)
    if degrees:
        degrees.shap_dataset().to_netcdf(path.with_suffix(".degrees.nc"))
    seal(out, "attribution-results", site=case.place, variant=case.variant)


@stage("report", "Summarising")
def package(
    out: Path,
    case: Case,
    study: AttributionStudy,
    setup: TrainingSetup,
    members: Sequence[Trained],
    scored: Stored,
    adjusted: Stored | None,
) -> None:
    """Save the ensemble with all that was fitted, and each member as a model of its own."""
    parts = [setup.fields / "circulation.nc", *sorted((setup.site / "fitted").iterdir())]
    model = Regression if study.has_regression else NetworkDegrees
    degrees = model.load(adjusted / "model") if adjusted else None
    Ensemble(
        study,
        *case,
        members=[Member.load(member.folder) for member in members],
        fitted={path.stem: xr.load_dataset(path) for path in parts},
        background=setup.samples().background(study.explainer.background, study.seed),
        calibration=Calibration(**json.loads((scored / "calibration.json").read_text())),
        degrees=degrees,
    ).save(out / "ensemble")
    identity = digest(out / "ensemble")
    for member in members:
        save_member(member.folder, out / "members" / str(member.number), identity)
    for fold in range(len(degrees.members)) if isinstance(degrees, NetworkDegrees) else ():
        source = out / "ensemble" / "degrees" / str(fold)
        save_member(source, out / "folds" / str(fold), identity, fold=fold)
