"""The stages that share out each day's anomaly in degrees."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from swelter.attribution.degrees.adjustment import Adjustment
from swelter.attribution.degrees.folds import Folds
from swelter.attribution.degrees.model import DegreesModel
from swelter.attribution.member import Member
from swelter.attribution.runtime import resolve_device
from swelter.attribution.study import AttributionStudy
from swelter.extension import Explainer
from swelter_flows.attribution.learning import TrainingSetup, explains_on_gpu, trained_in
from swelter_flows.engine.stages import Stored, stage


@stage("degrees", "Cross-fitting degrees", on_gpu=explains_on_gpu)
def cross_fit(out: Path, setup: TrainingSetup, explainer: Explainer, numbers: range) -> None:
    """Train the networks of some folds on the anomaly, and explain the years that they left out."""
    folds = Folds(setup.samples(), setup.training.folds, setup.seed)
    device = resolve_device(setup.device("explaining"))
    for fold, member in folds.train(numbers, setup.architecture, setup.training).items():
        member.save(out / str(fold))
        found = folds.explain(fold, member, setup.architecture, explainer, device)
        found.to_netcdf(out / f"{fold}.nc")


@stage("degrees", "Adjusting degrees")
def adjust(
    out: Path, setup: TrainingSetup, fitted: Sequence[Stored], study: AttributionStudy
) -> None:
    """Join the folds and fit their adjustment. Store the model, the days, and each fold's SHAP."""
    folds, networks = (
        Folds(setup.samples(), setup.training.folds, setup.seed),
        trained_in(fitted),
    )
    parts = [xr.load_dataset(each.stored / f"{each.number}.nc") for each in networks]
    days = folds.join(parts)
    members = [Member.load(each.folder) for each in networks]
    DegreesModel.of(members, folds, Adjustment.fit(days, study), study).save(out / "model")
    days.drop_encoding().to_netcdf(out / "days.nc")
    for fold, part in enumerate(parts):
        part[["totals"]].to_netcdf(out / f"{fold}.nc")
