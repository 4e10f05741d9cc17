"""Explaining any days with a saved ensemble, without training."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.degrees.inputs import Daily
from swelter.attribution.degrees.parts import Parts
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.degrees.tables import event_table, with_remainder
from swelter.attribution.explain.values import explain_member, explanation_seed, pool, with_context
from swelter.attribution.model import Ensemble
from swelter.attribution.samples import Dated
from swelter.attribution.samples.circulation import field_names
from swelter.attribution.samples.daily import daily_inputs
from swelter.attribution.samples.labels import label_days, target_series
from swelter.attribution.samples.new_days import NewDays, read_between, read_daily_fields
from swelter.attribution.samples.notes import extrapolation
from swelter.attribution.samples.scalars import Note
from swelter.attribution.study import AttributionStudy
from swelter.climate.boxes import box_mean
from swelter.climate.calendar import calendar_of, days_before
from swelter.data.reading import TRUTH, read_source
from swelter.data.sites import at_site
from swelter.errors import DataError
from swelter.extremes.event import Rarity, rarity_of
from swelter.study.new_data import DataOverride

MIN_OBSERVED = 2 / 3


def explain_days(model: Ensemble, days: NewDays, *, maps: bool) -> xr.Dataset:
    """Return the variables of a SHAP file for some days, with their probabilities."""
    study = model.study
    dated = Dated(days.inputs, days.time, days.value["driver"].to_numpy().tolist())
    explanation = pool(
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
    probabilities = model.probabilities(explanation["log_odds"].to_numpy(), days)
    for name, values in probabilities.drop(columns="date").items():
        explanation[name] = "time", values.to_numpy()
    every_day = np.arange(len(days.time))
    return with_context(
        explanation, days.fields, every_day, days.layout, study, model.site, model.variant
    )


@dataclass(frozen=True)
class CaseStudy:
    """The result files of an event."""

    values: xr.Dataset
    """``event.nc``: the explanation of each day, beside what was observed; for a grid, maps."""
    tables: dict[str, pd.DataFrame]
    """``event``, and ``extremes`` if the event's rarity could be estimated."""


def case_study(
    model: Ensemble, start: date | str, end: date | str, data: DataOverride = None
) -> CaseStudy:
    """Explain the days from ``start`` to ``end``, in log-odds and, if the model can, in degrees."""
    days = model.prepare(data, start, end)
    event = _beside_observations(model, days, pd.date_range(start, end))
    event.attrs |= source_attributes(days.study)
    anomaly = event[days.study.target.variable] - event["normal"]
    mean = dict.fromkeys(("value", "low", "high"), float(anomaly.mean()))
    tables = {"event": pd.DataFrame([{"quantity": "anomaly", **mean}])}
    if model.degrees:
        parts, notes = _degrees(model, days)
        tables["event"] = event_table(parts, anomaly.to_numpy())
        event["degrees"] = with_remainder(parts.daily(), anomaly).T
        event["degrees"].attrs = {"units": event.attrs["target_units"]}
        event.attrs.update(notes)
    if rarity := _rarity(model, days.study, start, end):
        event.attrs |= {"rarity": rarity.sentence, "rarity_method": rarity.method}
        if rarity.numbers:
            tables["extremes"] = rarity.table()
    return CaseStudy(event, tables)


def source_attributes(study: AttributionStudy) -> dict[str, object]:
    """Return the attribute by which a page knows which sources to credit."""
    return {"sources": " ".join(sorted({study.data[need.data].name for need in study.needs()}))}


def _degrees(model: Ensemble, days: NewDays) -> tuple[Parts, list[Note]]:
    """Return the degrees of some days, and notes on any input that they lack."""
    study, time = days.study, days.time
    if not isinstance(model.degrees, Regression):
        assert model.degrees
        return model.degrees.parts(days), []
    memory = study.degrees_memory_days
    data = {
        role: at_site(read_between(study, need, time[0], time[-1], memory), need.request)
        for role, need in study.site_needs(model.site).items()
    }
    fields = read_daily_fields(study, model.fitted["circulation"], time, data.get("forcing"))
    scores = model.degrees.patterns.scores_of(fields)
    daily = Daily.of(daily_inputs(data, model.fitted, time, study), scores)
    parts, lags = model.degrees.parts(daily, study).on(time), list(study.degrees_settings.lags)
    if not parts.known.any():
        raise DataError(
            f"no day from {time[0]:%Y-%m-%d} to {time[-1]:%Y-%m-%d} has its fields at the lags "
            f"{lags}, which the degrees rest on.",
            "Give fields that cover those days. `swelter predict` needs only the earlier ones.",
        )
    lacks = []
    if without := int((~parts.known).sum()):
        lacks.append(f"The fields at the lags {lags} are incomplete on {without} of the days.")
    if windows := model.degrees.lacking_windows(daily):
        lacks.append(f"Where {', '.join(windows)} could not be computed, it counts as normal.")
    return parts, [("degrees_lack", " ".join(lacks))] if lacks else []


def _rarity(
    model: Ensemble, study: AttributionStudy, start: date | str, end: date | str
) -> Rarity | None:
    """Set the event in the site's whole record, if that is of temperature and there is a gmst."""
    if not (study.forcing and study.forcing.variable == "gmst" and model.units == "degC"):
        return None
    target, needs = study.target, study.site_needs(model.site)
    first, last = pd.Timestamp(start) - pd.Timedelta(days=target.days - 1), pd.Timestamp(end)
    need, source = needs["target"], study.data[target.data]
    request = need.request.replace(start=None, end=None, months=None)
    if getattr(source, "path", "") is None:  # a download, which is held to the study's years
        since, until = pd.Timestamp(need.request.start), pd.Timestamp(need.request.end)
        request = need.request.replace(start=min(first, since).date(), end=max(last, until).date())
    record = at_site(read_source(source, request, need.data), request)
    gmst = at_site(read_between(study, needs["forcing"], first, last), needs["forcing"].request)
    daily = box_mean(record[target.variable])
    # A spell needs its first and last day, so a gap at either end shortens it.
    observed = daily.to_series()[first:last].dropna().index
    if len(observed) >= MIN_OBSERVED * ((last - first).days + 1):
        first, last = observed[0], observed[-1]
    return rarity_of(
        daily,
        gmst["gmst"].to_series().dropna(),
        first,
        last,
        tail=target.tail,
        months=target.months,
        seed=study.seed,
    )


def _beside_observations(model: Ensemble, days: NewDays, asked: pd.DatetimeIndex) -> xr.Dataset:
    event = explain_days(model, days, maps=True).assign_attrs(target_units=model.units)

    need = days.study.site_needs(model.site)["target"]
    observed = at_site(read_between(days.study, need, days.time[0], days.time[-1]), need.request)
    # Thresholds without a day's own year cannot be fitted again from a few days.
    target = days.study.target.model_copy(update={"in_base_bootstrap": False})
    study = days.study.model_copy(update={"target": target})
    labels = label_days(target_series(observed, study), model.fitted["target"], days.time, study)

    if any(str(name).startswith(TRUTH) for name in observed):
        event.attrs["synthetic"] = 1
    event.attrs.update(_left_out(days, asked))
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
