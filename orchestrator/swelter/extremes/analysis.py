"""One site in one variant: its fit and its result tables."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from swelter.extremes import checks
from swelter.extremes.fit import EventNumbers, Fit
from swelter.extremes.model import ExtremesModel
from swelter.extremes.preparation import ObservedEvent, PreparedSite
from swelter.extremes.study import ExtremesStudy
from swelter.util.seeds import derive_seed

PERIODS = (
    1.01,
    1.05,
    1.1,
    1.2,
    1.5,
    2,
    3,
    5,
    7,
    10,
    20,
    30,
    50,
    100,
    200,
    500,
    1000,
    2000,
    5000,
    10_000,
)


def analyse(
    study: ExtremesStudy,
    site: str,
    variant: str,
    prepared: PreparedSite,
    observed: ObservedEvent | None = None,
) -> tuple[ExtremesModel, dict[str, pd.DataFrame]]:
    """Fit a site's record, and return its model and its result tables by name.

    With ``observed``, the event is the level that has the observed return period.
    """
    record, change = prepared.record, prepared.change
    fit = record.fit(study.resamples, derive_seed(study.seed, "resamples", site))
    goodness = checks.Goodness.of(fit, record, derive_seed(study.seed, "simulations", site))
    if observed:
        # An event that every year exceeds, or none, has no level in another distribution.
        period = np.clip(observed.return_period, PERIODS[0], PERIODS[-1])
        numbers = fit.numbers(fit.levels([period], fit.climate())[0].item(), change)
    else:
        numbers = fit.numbers(prepared.magnitude, change)
    years, units = record.extremes.index, prepared.series.attrs["units"]
    model = ExtremesModel(
        study.at(site),
        site,
        variant,
        fit,
        prepared.seasons,
        record.event,
        change,
        len(years),
        units,
    )
    notes = [
        *checks.cautions_on_data(prepared),
        *_cautions_on_source(study, prepared, observed),
        *checks.cautions_on_fit(fit, goodness, numbers, len(years)),
    ]
    spell = prepared.extremes.loc[record.event]
    facts = {
        "event": observed.event if observed else record.event,
        "start": pd.NaT if observed else spell["start"],
        "end": pd.NaT if observed else spell["end"],
        "change": change,
        "gmst": record.climate.iloc[0],
        "years": len(years),
        "first_year": years[0],
        "last_year": years[-1],
        "first_month": prepared.seasons.searched.months[0],
        "last_month": prepared.seasons.searched.months[-1],
        "spacing": prepared.series.attrs["spacing"],
        "units": units,
        "model": study.is_model,
        "observed_in": observed.variant if observed else None,
        "failed_resamples": fit.failed,
    }
    parameters = [(name, *estimate) for name, estimate in fit.parameters().items()]
    return model, {
        "extremes": numbers.table(),
        "fits": pd.DataFrame([facts | dataclasses.asdict(goodness)]),
        "parameters": pd.DataFrame(parameters, columns=["parameter", "value", "low", "high"]),
        "years": record.table.join(checks.ranked_years(fit, record)).reset_index(),
        "return_levels": _return_levels(fit, change),
        "warmer": pd.concat(_warmer(fit, numbers, change, study.warming.worlds)),
        "notes": pd.DataFrame({"note": notes}, dtype=str),
    }


def _return_levels(fit: Fit, change: float) -> pd.DataFrame:
    tables = []
    for name, climate in (("event", fit.climate()), ("cooler", fit.climate(-change))):
        value, low, high = fit.levels(PERIODS, climate)
        columns = {"climate": name, "period": PERIODS, "value": value, "low": low, "high": high}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _warmer(
    fit: Fit, numbers: EventNumbers, change: float, worlds: tuple[float, ...]
) -> Iterator[pd.DataFrame]:
    """Yield the event's numbers in each world, where the event's own year is the comparison."""
    for world in dict.fromkeys(worlds):
        further = world - change
        table = fit.numbers(numbers.magnitude.value, further, fit.climate(further)).table()
        table.insert(0, "warming", world)
        yield table[table["quantity"] != "magnitude"]


def _cautions_on_source(
    study: ExtremesStudy, prepared: PreparedSite, observed: ObservedEvent | None
) -> Iterator[str]:
    if not observed:
        yield from checks.cautions_on_event(prepared, named=bool(study.event or study.fitted_years))
    if study.is_model and not observed:
        yield (
            "These are a climate model's years, and no variant has observations of the same event. "
            f"Its {prepared.record.event} is not the real one."
        )
    if observed and observed.shares_gmst:
        yield (
            "The model is set against the observed global mean. Give its own as `warming.data`, or "
            "a model that warms too fast will seem to raise the extremes too much."
        )
