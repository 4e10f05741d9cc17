"""Using registered models on new days."""

from __future__ import annotations

import dataclasses
import logging
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from swelter.climate.calendar import as_day
from swelter.errors import DataError, RegistryError, StudyError
from swelter.registry.lineage import IMPORTED
from swelter.registry.listing import list_models
from swelter.registry.loader import describe_source
from swelter.study.asking import Asking
from swelter.study.load import BASE, load_studies
from swelter.study.new_data import DataOverride, InMemory, with_data, with_sources
from swelter.util.files import home
from swelter_flows.api.fetch import fetch_studies, pending_downloads
from swelter_flows.api.models import load_model, load_version, version_of

if TYPE_CHECKING:
    from swelter.study.overlay import Overrides

# A forecast reads back beyond its test years by its memory and its leads.
FORECAST_LEAD_IN = timedelta(weeks=52)

log = logging.getLogger(__name__)


def predict(
    model: str,
    start: date | str | None = None,
    end: date | str | None = None,
    *,
    data: DataOverride = None,
) -> pd.DataFrame:
    """Return an ensemble's probabilities and their drivers, or a forecaster's coming weeks.

    Without ``end``, downloaded data are brought up to date first. Days that are left out are
    logged, with why.

    Parameters
    ----------
    model
        ``NAME`` for the champion, ``NAME@ALIAS`` or ``NAME/VERSION``.
    start, end
        The first and the last day; of a forecast, the days of issue. Without ``start``, the
        latest that the data allow.
    data
        A study file whose ``data`` to read; or, by the names under ``data``, Datasets or paths.
        By default, where the model's training data came from.
    """
    first, last = as_day(start), as_day(end)
    if first and last and first > last:
        raise StudyError(f"the start, {first}, is after the end, {last}.", "Exchange them.")
    version = version_of(model)
    loaded = load_version(version)
    own, refresh = loaded.study.data, last is None
    loaded = dataclasses.replace(loaded, study=with_data(loaded.study, data, loaded.variant))
    asking = _asking(loaded, first, last)
    saved = Asking.of(asking, (n for n in asking.needs() if asking.data[n.data] is own[n.data]))
    remedy = "Name your own sources with --data STUDY."
    if IMPORTED not in version.tags:  # else loading it has said so
        for name in dict.fromkeys(need.data for need in saved.needs()):
            log.info("Reading %s", describe_source(name, own[name]))
    elif pending := pending_downloads([saved], refresh):
        raise RegistryError(
            f"{model} came in a bundle, and would download from {pending[0].provider} as its "
            "sender set it to.",
            f"{remedy}",
        )
    try:
        fetch_studies([asking], refresh)
    except DataError as error:
        if data is not None:
            raise
        raise DataError(
            f"{model} was trained on data that are not here. {error.cause}", remedy
        ) from None
    if loaded.study.kind == "forecast":
        return loaded.predict(None, first, last)
    from swelter.attribution.prediction import predict_days

    return predict_days(loaded, first, last)


def record_forecasts(study: str | Path, overrides: Overrides = ()) -> pd.DataFrame:
    """Add each champion's latest forecast to the study's record, and score what has been observed.

    Returns
    -------
    pandas.DataFrame
        The whole record, as ``records/<study>/forecasts.csv`` in the home has it.
        ``attrs["folder"]`` says where that is.
    """
    from swelter.climate.weekly import first_day
    from swelter.forecasting.issued import extend, first_unobserved

    studies = load_studies(study, overrides)
    base = studies[BASE]
    if base.kind != "forecast":
        raise StudyError(f"{study}: only a study of `kind: forecast` has a record of forecasts.")
    champions = [
        e for e in list_models(base.name) if "champion" in e.aliases and e.variant in studies
    ]
    if not champions:
        raise RegistryError(f"the registry has no model of {study}.", "Run it with `swelter run`.")
    folder = home() / "records" / base.name
    waiting = first_unobserved(folder)
    since = waiting and waiting.date()

    models = {}
    shared: dict[str, Any] = {}
    for entry in champions:
        model = load_model(f"{entry.name}/{entry.version}")
        reading = with_sources(model.study, studies[entry.variant].data, study)
        models[entry.name] = dataclasses.replace(model, study=reading, shared=shared)
    fetch_studies([_asking(model, since, None) for model in models.values()], refresh=True)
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


def _asking(model: Any, start: date | None, end: date | None) -> Asking:
    """Return what predicting some days reads, so that no more than that is downloaded."""
    study = model.study
    if study.kind == "forecast":
        latest = min(filter(None, (start, end, date(study.years.test[-1], 12, 31))))
        needs = [each.series.need(latest - FORECAST_LEAD_IN, end) for each in model.reductions]
    else:
        from swelter.attribution.prediction import needs_of

        needs = needs_of(model, start, end)
    return Asking.of(study, (n for n in needs if not isinstance(study.data[n.data], InMemory)))
