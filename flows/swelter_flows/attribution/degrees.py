"""The stages that share out each day's anomaly in degrees."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from swelter.attribution.degrees.adjustment import Adjustment
from swelter.attribution.degrees.folds import Folds
from swelter.attribution.degrees.model import DegreesModel
from swelter.attribution.study import AttributionStudy
from swelter.extension import Explainer
from swelter.extension.networks.member import Member
from swelter.extension.networks.runtime import resolve_device
from swelter_flows.attribution.learning import (
    Trained,
    TrainingSetup,
    explains_on_gpu,
    trains_on_gpu,
)
from swelter_flows.engine.stages import Stored, stage


@stage("degrees", "Cross-fitting degrees", on_gpu=trains_on_gpu)
def cross_fit(out: Path, setup: TrainingSetup, numbers: range) -> None:
    """Train the networks of some folds on the anomaly."""
    for fold, member in _folds(setup).train(numbers, setup.architecture, setup.training).items():
        member.save(out / str(fold))


@stage("degrees", "Explaining degrees", on_gpu=explains_on_gpu)
def explain(out: Path, setup: TrainingSetup, explainer: Explainer, network: Trained) -> None:
    """Explain the years that a fold's network left out."""
    member, device = Member.load(network.folder), resolve_device(setup.device("explaining"))
    explained = _folds(setup).explain(network.number, member, setup.architecture, explainer, device)
    explained.to_netcdf(out / "explained.nc")


@stage("degrees", "Adjusting degrees")
def adjust(
    out: Path,
    setup: TrainingSetup,
    networks: Sequence[Trained],
    explained: Sequence[Stored],
    study: AttributionStudy,
) -> None:
    """Join the folds and fit their adjustment. Store the model, the days, and each fold's SHAP."""
    folds, parts = _folds(setup), [xr.load_dataset(each / "explained.nc") for each in explained]
    days = folds.join(parts)
    members = [Member.load(each.folder) for each in networks]
    DegreesModel.of(members, folds, Adjustment.fit(days, study), study).save(out / "model")
    days.drop_encoding().to_netcdf(out / "days.nc")
    for fold, part in enumerate(parts):
        part[["totals"]].to_netcdf(out / f"{fold}.nc")


def _folds(setup: TrainingSetup) -> Folds:
    return Folds(setup.samples(), setup.training.folds, setup.seed)
