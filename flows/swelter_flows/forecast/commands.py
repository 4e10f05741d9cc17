"""Keeping a record of the forecasts that a study's champions issue."""

import dataclasses
from typing import Any

import pandas as pd

from swelter.climate.weekly import first_day
from swelter.errors import RegistryError, StudyError
from swelter.forecasting.issued import extend, first_unobserved
from swelter.forecasting.study import ForecastStudy
from swelter.registry.listing import list_models
from swelter.study.load import BASE, StudySource, label_of, load_studies
from swelter.study.new_data import with_sources
from swelter.study.overlay import Overrides
from swelter.util.files import home
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.fetch import fetch_requests
from swelter_flows.api.models import load_model


@numpy_reductions()
def record_forecasts(study: StudySource, overrides: Overrides = ()) -> pd.DataFrame:
    """Add each champion's latest forecast to the study's record, and score what has been observed.

    Returns
    -------
    pandas.DataFrame
        The whole record, as ``records/<study>/forecasts.csv`` in the home has it.
        ``attrs["folder"]`` says where that is.
    """
    studies = load_studies(study, overrides)
    base = studies[BASE]
    if not isinstance(base, ForecastStudy):
        raise StudyError(
            f"{label_of(study)}: only a study of `kind: forecast` has a record of forecasts."
        )
    champions = [
        e for e in list_models(base.name) if "champion" in e.aliases and e.variant in studies
    ]
    if not champions:
        raise RegistryError(
            f"the registry has no model of {label_of(study)}.", "Run it with `swelter run`."
        )
    folder = home() / "records" / base.name
    waiting = first_unobserved(folder)
    since = waiting and waiting.date()

    models = {}
    shared: dict[str, Any] = {}
    for entry in champions:
        model = load_model(f"{entry.name}/{entry.version}")
        reading = with_sources(model.study, studies[entry.variant].data, label_of(study))
        models[entry.name] = dataclasses.replace(model, study=reading, shared=shared)
    requests = (m.study.source_requests(m.requests(since, None)) for m in models.values())
    fetch_requests([pair for each in requests for pair in each], refresh=True)
    issued, observed = [], {}
    for entry in champions:
        model = models[entry.name]
        issued.append(model.predict().assign(version=entry.version))
        if (entry.place, entry.variant) not in observed:
            record = model.read(None, since)
            weekly = record.residuals[entry.place] + record.trend.normal(entry.place, record.weeks)
            observed[entry.place, entry.variant] = weekly.set_axis(first_day(record.weeks))
    table = extend(folder, pd.concat(issued), observed, base.seed)
    table.attrs["folder"] = str(folder)
    return table
