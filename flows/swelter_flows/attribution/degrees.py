"""The stages that share out each day's anomaly in degrees."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from swelter.attribution.degrees.in_process import daily_of, fit_regression, regression_decades
from swelter.attribution.degrees.networks.adjustment import Adjustment
from swelter.attribution.degrees.networks.folds import Folds
from swelter.attribution.degrees.networks.model import NetworkDegrees
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.degrees.tables import Decades
from swelter.attribution.samples import Samples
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


@stage("degrees", "Fitting degrees")
def regress(out: Path, site: Stored, fields: Stored, study: AttributionStudy) -> None:
    """Fit and store the regression that gives the degrees."""
    fit_regression(Samples.load(site.path, fields.path), study)[0].save(out / "model")


def decades_in(fitted: Stored, setup: TrainingSetup, study: AttributionStudy) -> Decades:
    """Return a site's degrees from the result of `regress` or of `adjust`."""
    if not study.has_regression:
        days = xr.load_dataset(fitted / "days.nc")
        parts = Adjustment(NetworkDegrees.load(fitted / "model").fitted).parts(days)
        return Decades(parts, days, study)
    samples = Samples.load(setup.site.path, setup.fields.path)
    regression = Regression.load(fitted / "model")
    parts = regression.parts(daily_of(samples, regression.patterns), study)
    decades = regression_decades(parts, samples, study)
    decades.days["totals"] = regression.totals(decades.parts, study)
    return decades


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
    NetworkDegrees.of(members, folds, Adjustment.fit(days, study), study).save(out / "model")
    days.drop_encoding().to_netcdf(out / "days.nc")
    for fold, part in enumerate(parts):
        part[["totals"]].to_netcdf(out / f"{fold}.nc")


def _folds(setup: TrainingSetup) -> Folds:
    return Folds(setup.samples(), setup.training.folds, setup.seed)
