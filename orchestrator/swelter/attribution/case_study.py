"""Explaining any days with a saved ensemble, without training."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.explain.values import explain_member, explanation_seed, pool, with_context
from swelter.attribution.model import Ensemble
from swelter.attribution.samples import Dated
from swelter.attribution.samples.circulation import field_names
from swelter.attribution.samples.labels import label_days
from swelter.attribution.samples.new_days import NewDays, read_between
from swelter.attribution.samples.notes import extrapolation
from swelter.attribution.samples.scalars import Note
from swelter.climate.boxes import box_mean
from swelter.climate.calendar import calendar_of, days_before
from swelter.data.reading import TRUTH
from swelter.data.sites import at_site
from swelter.study.new_data import DataOverride


def explain_days(model: Ensemble, days: NewDays, *, maps: bool) -> xr.Dataset:
    """Return the variables of a SHAP file for some days, with their probabilities."""
    study = model.study
    dated = Dated(days.inputs, days.time, days.value["driver"].to_numpy().tolist())
    found = pool(
        explain_member(
            study.explainer,
            network,
            dated,
            model.background,
            seed=explanation_seed(study.seed, number),
            maps=maps,
        )
        for number, network in enumerate(model.networks(days))
    )
    probabilities = model.probabilities(found["log_odds"].to_numpy(), days)
    for name, values in probabilities.drop(columns="date").items():
        found[name] = "time", values.to_numpy()
    every_day = np.arange(len(days.time))
    return with_context(
        found, days.fields, every_day, days.layout, study, model.site, model.variant
    )


def case_study(
    model: Ensemble, start: date | str, end: date | str, data: DataOverride = None
) -> xr.Dataset:
    """Return the contents of ``event.nc``: the explanation, beside what was observed."""
    days = model.prepare(data, start, end)
    event = explain_days(model, days, maps=True)

    need = days.study.site_needs(model.site)["target"]
    observed = at_site(read_between(days.study, need, days.time[0], days.time[-1]), need.request)
    # Thresholds without a day's own year cannot be fitted again from a few days.
    target = days.study.target.model_copy(update={"in_base_bootstrap": False})
    study = days.study.model_copy(update={"target": target})
    labels = label_days(box_mean(observed["tasmax"]), model.fitted["target"], days.time, study)

    if any(str(name).startswith(TRUTH) for name in observed):
        event.attrs["synthetic"] = 1
    event.attrs.update(_left_out(days, pd.date_range(start, end)))
    if days.estimates:
        event.attrs["estimates"] = " ".join(days.estimates)
    event.attrs.update(extrapolation(days.value, model.fitted["scaling"], "these days"))

    calendar = calendar_of(days.raw)
    raw = [
        days.raw[variable]
        .sel(time=days_before(days.time, lag, calendar))
        .transpose("time", "lat", "lon")
        for variable, lag in field_names(study.circulation).values()
    ]
    on_grid = "time", "field", "lat", "lon"
    value = (
        days.value.drop_vars("driver").rename(scalar="feature").reindex(feature=event["feature"])
    )
    return event.assign(labels.drop_vars("persistence").data_vars).assign(
        value=(("time", "feature"), value.to_numpy()),
        anomaly=(on_grid, days.inputs.fields),
        raw=(on_grid, np.stack(raw, axis=1)),
    )


def _left_out(days: NewDays, asked: pd.DatetimeIndex) -> Iterator[Note]:
    causes = []
    if outside := len(asked) - len(days.time) - len(days.lacking):
        causes.append(f"{outside} outside the model's season")
    causes += [f"{count} without {name}" for name, count in days.lacking.sum().items() if count]
    if causes:
        explained = f"{len(days.time)} of the {len(asked)} days asked for are explained."
        yield "left_out", f"{explained} Left out: {', '.join(causes)}."
