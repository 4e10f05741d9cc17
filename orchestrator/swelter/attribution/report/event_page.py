"""The page of a case study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from swelter.attribution.report import words
from swelter.attribution.report.case import mean_totals
from swelter.attribution.report.event import daily, degrees_plot, event_plot, format_day, peak_day
from swelter.attribution.report.findings import RECORD_FAULTS, raw_fields
from swelter.attribution.skill import CUT
from swelter.climate.calendar import season_year
from swelter.extremes.event import TWO_QUESTIONS
from swelter.extremes.fit import Estimate
from swelter.extremes.wording import with_interval
from swelter.report.page import Block, Finding, Page, Section, Table, listed, number
from swelter.study.blocks import Years
from swelter.tables import read_table
from swelter.util.years import format_years

READING = (
    "SHAP values share out the log-odds of an extreme day among the inputs, relative to ordinary "
    "days of the training years. One unit multiplies the odds by 2.7. They describe what the "
    "model uses, which need not be a cause."
)
RARITY = {
    "return_period": ("Return period", "years"),
    "probability_ratio": ("Probability ratio", ""),
    "intensity_change": ("Change in intensity", "°C"),
}
CAUTIONS = {
    "estimates": "The forcing is estimated.",
    "extrapolation": "These days lie beyond what the classifier has seen.",
}


def event_page(path: Path) -> Page:
    """Return the page that describes the ``event.nc`` at ``path``, and the tables beside it."""
    with xr.open_dataset(path) as event:
        days, target = daily(event), words.Target.of(event.attrs)
        drivers = mean_totals(event).T.groupby(event["driver"].to_numpy(), sort=False).sum().T
        period = " to ".join(dict.fromkeys(map(format_day, days.index[[0, -1]])))
        findings = [
            *event_answers(path),
            *_findings(days, drivers, peak_day(event), target),
            *_seen_before(event),
        ]
        findings += [
            Finding(headline, words.typeset(event.attrs[topic]), "caution")
            for topic, headline in CAUTIONS.items()
            if topic in event.attrs
        ]
        risk: list[Block] = [READING, event_plot(event, path), _table(days, drivers, target)]
        return Page(
            f"What drove the {'heat' if target.tail == 'hot' else 'cold'}? ({event.attrs['site']})",
            f"{period}, by the model {event.attrs['model']} and {event.attrs['explainer']}.",
            [
                Section("Findings", findings),
                Section("Degrees, day by day", _degree_blocks(event, target)),
                Section("The risk, day by day", risk),
            ],
            words.SYNTHETIC if event.attrs.get("synthetic") else "",
        )


def event_answers(path: Path) -> list[Finding]:
    """Return an event's anomaly with its parts, how rare it was, and what casts doubt on those."""
    with xr.open_dataset(path) as event:
        answers = [_anomaly(event, read_table(path.with_name("event.csv")).set_index("quantity"))]
        about = event.attrs
    if warning := about.get("skill_warning"):
        detail = f"It has too little skill to be explained: {warning}. What follows is no evidence."
        answers.insert(0, Finding("Draw no conclusion from this model.", detail, "failure"))
    if "left_out" in about:
        answers.append(Finding(about["left_out"], tone="caution"))
    answers += [
        Finding(headline, words.typeset(about[topic]), "caution")
        for topic, headline in RECORD_FAULTS.items()
        if topic in about
    ]
    answers += raw_fields(about)
    if "rarity" in about:
        said = [*_rarity(path.with_name("extremes.csv")), TWO_QUESTIONS, about["rarity_method"]]
        answers.append(Finding(about["rarity"], " ".join(said).strip()))
    return answers


def _anomaly(event: xr.Dataset, table: pd.DataFrame) -> Finding:
    target, days = words.Target.of(event.attrs), daily(event)
    observed = days.index[days["observed"].notna()]
    first, last = map(format_day, days.index[[0, -1]])
    when = f"On {first}" if first == last else f"From {first} to {last}"
    headline = f"{when}, the {target.quantity} at {event.attrs['site']} was "
    headline += target.departure(table["value"]["anomaly"]) if len(observed) else "not observed"
    if "degrees" not in event:
        detail = "This model gives no degrees. To get them, retrain with `degrees: true`."
        return Finding(f"{headline}.", detail)
    shown = table.loc[event["quantity"].to_numpy()]
    parts = target.parts(shown if len(observed) else shown.drop("unexplained"))
    over = words.counted(len(observed), "observed day") if len(observed) else "all the days"
    detail = f"Means over {over}, with 90% intervals, by networks that never saw the days' year."
    return Finding(f"{headline}{': ' if len(observed) else '; the drivers give '}{parts}.", detail)


def _rarity(path: Path) -> Iterator[str]:
    if path.exists():
        rows = read_table(path).set_index("quantity")
        for name, (label, units) in RARITY.items():
            estimate = Estimate(*rows.loc[name, ["value", "low", "high"]])
            yield f"{label}: {with_interval(estimate, ratio=units != '°C')}{units and f' {units}'}."


def _degree_blocks(event: xr.Dataset, target: words.Target) -> list[Block]:
    if "degrees" not in event:
        return []
    degrees = pd.DataFrame(event["degrees"].transpose("time", "quantity").to_pandas())
    rows = {"Date": degrees.index.strftime("%Y-%m-%d")} | {
        words.capitalised(words.part_name(str(name))): [number(v, 1, signed=True) for v in values]
        for name, values in degrees.items()
    }
    caption = f"Each day's anomaly and its parts, in {target.units}."
    return [degrees_plot(degrees, target), Table(pd.DataFrame(rows), caption)]


def _findings(
    days: pd.DataFrame, drivers: pd.DataFrame, peak: pd.Timestamp, target: words.Target
) -> Iterator[Finding]:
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
        detail += " Thresholds here are fitted on all the reference years."
        if unobserved := len(days) - len(observed):
            detail += f" The observation is missing on {words.counted(unobserved, 'more day')}."
        yield Finding(headline, detail)

    day, pushes = days.loc[peak], drivers.loc[peak].sort_values(ascending=False)
    leader = words.driver_name(pushes.index[0]) if pushes.iloc[0] > 0 else "no driver"
    parts = (f"{words.driver_name(d)} {number(v, 1, signed=True)}" for d, v in pushes.items())
    detail = (
        f"In log-odds: {listed(parts)}. "
        f"The calibrated probability of an extreme day was {day['calibrated_probability']:.0%}."
    )
    if pd.notna(day["observed"]):
        detail += (
            f" It reached {number(day['observed'], 1)}\N{NBSP}{target.units}, against a threshold "
            f"of {number(day['threshold'], 1)}\N{NBSP}{target.units}."
        )
    most = " most" if pushes.iloc[0] > 0 else ""
    which = target.peak if len(observed) else "the likeliest day"
    yield Finding(f"On {format_day(peak)}, {which}, {leader} raised the risk{most}.", detail)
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
        yield Finding("The classifier has seen these days before.", detail, "caution")


def _table(days: pd.DataFrame, drivers: pd.DataFrame, target: words.Target) -> Table:
    rows = {
        "Date": days.index.strftime("%Y-%m-%d"),
        f"Observed ({target.units})": [number(value, 1) for value in days["observed"]],
        f"Threshold ({target.units})": [number(value, 1) for value in days["threshold"]],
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
