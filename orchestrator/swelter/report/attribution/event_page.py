"""The page of a case study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from swelter.attribution.skill import CUT
from swelter.climate.calendar import season_year
from swelter.report.attribution import words
from swelter.report.attribution.case import mean_totals
from swelter.report.attribution.event import daily, event_plot, format_day, peak_day
from swelter.report.page import Finding, Page, Section, Table, listed, number
from swelter.study.blocks import Years
from swelter.util.years import format_years

READING = (
    "SHAP values share out the log-odds of an extreme day among the inputs, relative to ordinary "
    "days of the training years. One unit multiplies the odds by 2.7. They describe what the "
    "model uses, which need not be a cause."
)
CAUTIONS = {
    "left_out": "Some days are left out.",
    "estimates": "CO₂ is estimated.",
    "extrapolation": "These days lie beyond what the model has seen.",
}


def event_page(path: Path) -> Page:
    """Return the page that describes the ``event.nc`` at ``path``."""
    with xr.open_dataset(path) as event:
        days = daily(event)
        drivers = mean_totals(event).T.groupby(event["driver"].to_numpy(), sort=False).sum().T
        period = " to ".join(dict.fromkeys(map(format_day, days.index[[0, -1]])))
        findings = [*_findings(days, drivers, peak_day(event)), *_seen_before(event)]
        findings += [
            Finding(headline, words.typeset(event.attrs[topic]), "caution")
            for topic, headline in CAUTIONS.items()
            if topic in event.attrs
        ]
        if flaw := event.attrs.get("flaw"):
            detail = (
                f"It has too little skill to be explained: {flaw}. What follows is no evidence."
            )
            findings.insert(0, Finding("Draw no conclusion from this model.", detail, "failure"))
        return Page(
            f"What drove the heat? ({event.attrs['site']})",
            f"{period}, by the model {event.attrs['model']} and {event.attrs['explainer']}.",
            [
                Section("Findings", findings),
                Section("Day by day", [READING, event_plot(event, path), _table(days, drivers)]),
            ],
            words.SYNTHETIC if event.attrs.get("synthetic") else "",
        )


def _findings(days: pd.DataFrame, drivers: pd.DataFrame, peak: pd.Timestamp) -> Iterator[Finding]:
    observed = days.dropna(subset="extreme")
    hot, called = observed["extreme"] == 1, observed["probability"] > CUT
    if observed.empty:
        count = int((days["probability"] > CUT).sum())
        headline = f"The model calls {count} of {words.counted(len(days), 'day')} extreme."
        yield Finding(headline, "There is no observation to check it against.", "caution")
    else:
        days_seen = words.counted(len(observed), "observed day")
        headline = f"Of {days_seen}, {hot.sum() or 'none'} passed the threshold."
        foresaw = f"foresaw {(hot & called).sum()} of them, and " if hot.any() else ""
        alarms = words.counted((called & ~hot).sum(), "false alarm")
        detail = f"The model {foresaw}raised {alarms}."
        if unobserved := len(days) - len(observed):
            detail += f" The temperature is missing on {words.counted(unobserved, 'more day')}."
        yield Finding(headline, detail)

    day, pushes = days.loc[peak], drivers.loc[peak].sort_values(ascending=False)
    leader = words.driver_name(pushes.index[0]) if pushes.iloc[0] > 0 else "no driver"
    parts = (f"{words.driver_name(d)} {number(v, 1, signed=True)}" for d, v in pushes.items())
    detail = (
        f"In log-odds: {listed(parts)}. "
        f"The calibrated probability of an extreme day was {day['calibrated_probability']:.0%}."
    )
    if pd.notna(day["tasmax"]):
        detail += (
            f" The day reached {number(day['tasmax'], 1)}\N{NBSP}°C, against a threshold of "
            f"{number(day['threshold'], 1)}\N{NBSP}°C."
        )
    most = " most" if pushes.iloc[0] > 0 else ""
    yield Finding(f"At the peak, on {format_day(peak)}, {leader} raised the risk{most}.", detail)
    if day["extreme"] == 1 and day["probability"] <= CUT:
        detail = "What made that day extreme is not in these inputs, or was not learnt."
        yield Finding("The model missed the peak.", detail, "caution")


def _seen_before(event: xr.Dataset) -> Iterator[Finding]:
    fitted = TypeAdapter(Years).validate_python(
        f"{event.attrs['train_years']}, {event.attrs['validation_years']}".split(",")
    )
    years = season_year(event.indexes["time"], np.atleast_1d(event.attrs["months"]).tolist())
    if seen := set(years.tolist()) & set(fitted):
        detail = (
            f"It was fitted on {format_years(seen)}, so its hits there say nothing of its skill."
        )
        yield Finding("The model has seen these days before.", detail, "caution")


def _table(days: pd.DataFrame, drivers: pd.DataFrame) -> Table:
    rows = {
        "Date": days.index.strftime("%Y-%m-%d"),
        "Maximum (°C)": [number(value, 1) for value in days["tasmax"]],
        "Threshold (°C)": [number(value, 1) for value in days["threshold"]],
        "Extreme": days["extreme"].map({1: "yes", 0: "no"}),
        "Probability": days["probability"].map(number),
        "Calibrated": days["calibrated_probability"].map(number),
    } | {
        words.capitalised(words.driver_name(driver)): [number(v, signed=True) for v in values]
        for driver, values in drivers.items()
    }
    caption = (
        f"Each day, with each driver's SHAP value in log-odds. A probability above {CUT} is a "
        "predicted extreme. Training inflates it; the calibrated one can be read as a chance."
    )
    return Table(pd.DataFrame(rows), caption)
