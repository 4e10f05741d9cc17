"""Keeping a record of the forecasts that a study's champions issue."""

import dataclasses
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from swelter.climate.calendar import as_day
from swelter.errors import RegistryError, StudyError
from swelter.forecast.issuing.record import (
    extend,
    first_unobserved,
    latest_blends,
    record_folder,
    retract,
)
from swelter.forecast.model import ForecastModel
from swelter.forecast.scoring.maps import with_latest
from swelter.forecast.steps import now
from swelter.forecast.study import ForecastStudy
from swelter.registry.listing import list_models
from swelter.study.base import Study
from swelter.study.load import BASE, StudySource, label_of, load_studies
from swelter.study.new_data import with_sources
from swelter.study.overlay import Overrides
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.fetch import fetch_requests
from swelter_flows.api.models import load_version, version_of
from swelter_flows.api.screening import InputCheck
from swelter_flows.engine.names import check_name


@numpy_reductions()
def record_forecasts(
    study: StudySource, overrides: Overrides = (), *, trust_data: bool = False
) -> pd.DataFrame:
    """Add each champion's latest forecast to the study's record, and score what has been observed.

    It also writes the blend's forecast as ``bulletin.html`` in the record's folder.

    Parameters
    ----------
    study
        A study of ``kind: forecast``. The champions read its ``data``.
    overrides
        As ``--set`` gives them.
    trust_data
        Go on with data that are far beyond those that the champions were trained on.

    Returns
    -------
    pandas.DataFrame
        The whole record, as ``records/<study>/forecasts.csv`` in the home has it.
        ``attrs["folder"]`` says where that is.
    """
    studies = _forecast_studies(study, overrides)
    base = studies[BASE]
    champions = [
        e for e in list_models(base.name) if "champion" in e.aliases and e.variant in studies
    ]
    if not champions:
        raise RegistryError(
            f"the registry has no model of {label_of(study)}.", "Run it with `swelter run`."
        )
    folder = record_folder(base.name)
    waiting = first_unobserved(folder)
    since = waiting and waiting.date()

    models: dict[str, ForecastModel] = {}
    shared: dict[str, Any] = {}
    versions = {entry.name: version_of(f"{entry.name}/{entry.version}") for entry in champions}
    trained = {name: load_version(version) for name, version in versions.items()}
    for entry in champions:
        model = trained[entry.name]
        reading = with_sources(model.study, studies[entry.variant].data, label_of(study))
        models[entry.name] = dataclasses.replace(model, study=reading, shared=shared)
    requests = (m.study.source_requests(m.requests(since, None)) for m in models.values())
    fetch_requests([pair for each in requests for pair in each], refresh=True)
    screening = InputCheck()
    for name, model in () if trust_data else models.items():
        needs = model.requests(since, None)
        screening.check(versions[name], trained[name].study, model.study, needs)
    issued = pd.concat(models[e.name].predict().assign(version=e.version) for e in champions)
    places = {(model.blend.region, model.variant): model for model in models.values()}
    observed = pd.concat(model.observations(since) for model in places.values())
    table = extend(folder, issued, observed, base.seed)
    _write_bulletin(table, places, base.name, folder)
    table.attrs["folder"] = str(folder)
    return table


def retract_forecasts(
    study: StudySource,
    issued: date | str,
    reason: str,
    overrides: Overrides = (),
    *,
    region: str | None = None,
    variant: str | None = None,
    model: str | None = None,
) -> pd.DataFrame:
    """Withdraw recorded forecasts from the record's score. They stay in it, marked.

    Parameters
    ----------
    study, overrides
        As for `record_forecasts`.
    issued
        Their day of issue.
    reason
        Why. It is kept with them, beside the time of the retraction.
    region, variant, model
        Only those of this region, variant or forecaster. By default all of that day.

    Returns
    -------
    pandas.DataFrame
        The forecasts that were withdrawn.
    """
    base = _forecast_studies(study, overrides)[BASE]
    labels = {"region": region, "variant": variant, "model": model}
    folder, given = record_folder(base.name), {k: v for k, v in labels.items() if v is not None}
    if (day := as_day(issued)) is None:
        raise StudyError("a retraction needs a day of issue.", "Write it as 2003-08-14.")
    withdrawn = retract(folder, day, reason, given, base.seed)
    (folder / "bulletin.html").unlink(missing_ok=True)  # it may show them; `record` writes it anew
    return withdrawn


def _forecast_studies(study: StudySource, overrides: Overrides) -> Mapping[str, Study]:
    studies = load_studies(study, overrides)
    if not isinstance(studies[BASE], ForecastStudy):
        raise StudyError(
            f"{label_of(study)}: only a study of `kind: forecast` has a record of forecasts."
        )
    check_name(study, studies[BASE].name)
    return studies


def _write_bulletin(
    record: pd.DataFrame, models: Mapping[tuple[str, str], ForecastModel], name: str, folder: Path
) -> None:
    from swelter.forecast.report.bulletin import bulletin_blocks
    from swelter.report.page import Page, Section, write_page

    grids, sections = {variant: model.grid for (_, variant), model in models.items()}, []
    for variant, rows in latest_blends(record).groupby("variant", sort=False):
        maps = None
        if grid := grids.get(str(variant)):
            maps = with_latest(xr.Dataset(), grid, rows)
        blocks = list(bulletin_blocks(rows, maps, str(variant), now().date()))
        sections.append(Section(str(variant) if len(grids) > 1 else "Forecast", blocks))
    subtitle = f"The blend of the study {name}, as recorded. Written on {now():%Y-%m-%d}."
    write_page(Page("The coming weeks", subtitle, sections), folder / "bulletin.html")
