"""What a forecast study found, in plain words. Where there is no skill, it says so."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from swelter.forecast.scoring.skill import SEASONS
from swelter.forecast.study import BLEND, CLIMATOLOGY, RAW
from swelter.report.page import Finding, listed, number

SEASON_NAMES = ("December to February", "March to May", "June to August", "September to November")
COVERAGE_SLACK = 0.04
SEASON_SLACK = 0.07
RELIABILITY_SLACK = 0.1
OUTSIDE_SLACK, CORRECTION_SLACK = 0.02, 0.05
MIN_BIN_COUNT = 50
MIN_BIN_SHARE = 0.01
"""A grid's cells go together, so a bin with many forecasts may still hold only a few weeks."""


def percent(share: float, digits: int = 0) -> str:
    """Return a share of 1 as a percentage."""
    return number(100 * share, digits) + ("" if pd.isna(share) else "%")


def weeks_ahead(leads: list[int]) -> str:
    """Return ``1 week ahead``, ``1 and 3 weeks ahead`` or ``2 to 4 weeks ahead``."""
    if len(leads) > 2 and leads[-1] - leads[0] == len(leads) - 1:
        return f"{leads[0]} to {leads[-1]} weeks ahead"
    return f"{listed(map(str, leads))} week{'' if leads == [1] else 's'} ahead"


def skill_findings(skill: pd.DataFrame) -> Iterator[Finding]:
    """Yield a verdict on the blend at each lead; leads without skill share one."""
    blend = skill[skill["model"] == BLEND]
    without = []
    for lead, rows in blend.groupby("lead"):
        good, others = (rows["region"][rows["skilful"] == is_so] for is_so in (True, False))
        if good.empty:
            without.append(lead)
            continue
        where = f" in {len(good)} of {len(rows)} regions" if len(others) else " in every region"
        yield Finding(
            f"{weeks_ahead([lead])}, the blend beats climatology{where if len(rows) > 1 else ''}.",
            _errors(rows)
            + (
                f" Skill is shown in {listed(good)}, and not in {listed(others)}."
                if len(others)
                else ""
            ),
        )
    if without:
        where = " in any region" if blend["region"].nunique() > 1 else ""
        yield Finding(
            f"{weeks_ahead(without)}, no skill is shown{where}.",
            _errors(blend[blend["lead"].isin(without)])
            + " These test years cannot tell any gain from chance.",
            "failure",
        )
    if (worse := blend[blend["skill_high"] < 0]).size:
        cases = listed(f"{row.region} at lead {row.lead}" for row in worse.itertuples())
        yield Finding(
            f"The blend is worse than climatology in {cases}.",
            "The whole 90% interval of its skill is below zero.",
            "caution",
        )


def interval_finding(skill: pd.DataFrame, level: float) -> Finding:
    """Say whether the blend's intervals held as often as they should, in each season too."""
    blend = skill[skill["model"] == BLEND]
    overall = np.average(blend["interval_coverage"], weights=blend["weeks"])
    seasons = blend[[f"coverage_{name}" for name in SEASONS]].mean().set_axis(SEASON_NAMES).dropna()
    honest = abs(overall - level) <= COVERAGE_SLACK and (abs(seasons - level) <= SEASON_SLACK).all()
    return Finding(
        f"The {percent(level)} intervals held in {percent(overall)} of the test weeks"
        + ("." if honest else ", and not as they should in every season: treat them as rough."),
        f"By season that runs from {percent(seasons.min())} ({seasons.idxmin()}) to "
        f"{percent(seasons.max())} ({seasons.idxmax()}). They held in "
        f"{percent(blend['coverage_extreme'].mean())} of the weeks that turned out extreme: the "
        "level is a promise about all weeks, not about those.",
        "result" if honest else "caution",
    )


def pooled_reliability(reliability: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the blend's well-filled bins, pooled over the regions and all else but ``by``."""
    blend = reliability[reliability["model"] == BLEND]
    shares = ["probability", "frequency"]
    totals = blend.assign(**{name: blend[name] * blend["count"] for name in shares})
    bins = totals.groupby([*by, "bin"])[[*shares, "count"]].sum()
    bins[shares] = bins[shares].div(bins["count"], axis=0)
    of_all = bins["count"] / bins.groupby(by)["count"].transform("sum")
    return bins[(bins["count"] >= MIN_BIN_COUNT) & (of_all >= MIN_BIN_SHARE)].reset_index()


def probability_finding(skill: pd.DataFrame, reliability: pd.DataFrame) -> Finding:
    """Give the blend's RPSS, and say how far its probabilities were from what happened."""
    rpss = skill[skill["model"] == BLEND].groupby("lead")["rpss"].mean()
    bins = pooled_reliability(reliability, ["event"])
    miss = (bins["frequency"] - bins["probability"]).abs().max()
    scores = listed(f"{number(score)} at lead {lead}" for lead, score in rpss.items())
    detail = "Zero is no better than a third for each class, and 1 is perfect."
    if len(bins):
        detail += (
            f" Over all leads, what happened was within {number(100 * miss, 0)} points of the "
            "forecast probability in every well-filled bin."
        )
    headline = f"The tercile probabilities score an RPSS of {scores}."
    if miss > RELIABILITY_SLACK:
        off = f"Some probabilities were {number(100 * miss, 0)} points from what happened."
        return Finding(off, f"{headline} {detail}", "caution")
    return Finding(headline, detail)


def extremes_finding(skill: pd.DataFrame) -> Finding:
    """Compare the blend with climatology on extreme weeks, at the shortest lead."""
    lead = skill["lead"].min()
    scores = skill[skill["lead"] == lead].groupby("model")[["rmse_extreme", "rmse_tails"]].mean()
    ours, reference = (scores.loc[name].map(number) for name in (BLEND, CLIMATOLOGY))
    return Finding(
        f"For extremes {weeks_ahead([lead])}, the blend's error is {ours['rmse_tails']} K, and "
        f"climatology's {reference['rmse_tails']} K.",
        "That is the error weighted to the tails, which counts both misses and false alarms. Over "
        f"just the weeks that turned out extreme, the RMSE is {ours['rmse_extreme']} K against "
        f"{reference['rmse_extreme']} K, but that score rewards exaggeration.",
    )


def leading_groups(importance: pd.DataFrame, skill: pd.DataFrame) -> pd.DataFrame:
    """Return ``region, lead, features, importance`` of the first group, where skill is shown."""
    skilful = skill[(skill["model"] == BLEND) & skill["skilful"]][["region", "lead"]]
    groups = skilful.merge(importance).groupby(["region", "lead", "features"], sort=False)
    mean = groups["importance"].mean().reset_index()
    return mean.loc[mean.groupby(["region", "lead"], sort=False)["importance"].idxmax()]


def format_group(features: str) -> str:
    """Return a group's first few predictors in words."""
    if all(name.startswith("response.") for name in features.split(";")) and ";" in features:
        return "the latest temperatures"
    names = [
        re.sub(r"^response\.(.+)\.residual$", r"the latest temperature of \1", name)
        for name in features.split(";")
    ]
    return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"])


def skill_answer(skill: pd.DataFrame) -> Finding:
    """Say in one sentence where the blend beats climatology."""
    blend = skill[skill["model"] == BLEND]
    counts, regions = blend.groupby("lead")["skilful"].sum(), blend["region"].nunique()
    if not counts.any():
        return Finding("In the test years it was no better than climatology.", tone="failure")
    cases = []
    for count, leads in counts[counts > 0].groupby(counts, sort=False):
        where = " in every region" if count == regions else f" in {count} of {regions} regions"
        cases.append(weeks_ahead(leads.index.tolist()) + (where if regions > 1 else ""))
    return Finding(f"In the test years it beat climatology {', and '.join(cases)}.")


def outside_findings(outside: pd.DataFrame, models: pd.DataFrame) -> Iterator[Finding]:
    """Set each outside forecast, raw and corrected, beside the blend on the weeks of both."""
    for key, rows in outside.groupby(outside["outside"].astype(str)) if len(outside) else ():
        name, rmse = str(key), rows.pivot_table("rmse", "lead", "model")
        raw = name + RAW if name + RAW in rmse else name  # earlier results lack it
        errors = {
            model: ", ".join(rmse[model].map(number)) for model in dict.fromkeys([BLEND, raw, name])
        }
        worse = rmse.index[rmse[BLEND] > (1 + OUTSIDE_SLACK) * rmse[raw]].tolist()
        harmed = rmse.index[rmse[name] > (1 + CORRECTION_SLACK) * rmse[raw]].tolist()
        weight = np.nan_to_num(models["blend_weight"][models["model"] == name].mean())
        yield Finding(
            f"On the weeks that {name} covers, the blend's RMSE by lead is {errors[BLEND]} K, and "
            f"{name}'s as it came {errors[raw]} K.",
            f"Corrected, its RMSE is {errors[name]} K. Its mean weight in the blend is "
            f"{percent(weight)}.",
        )
        if worse:
            yield Finding(f"The blend is worse than {name} {weeks_ahead(worse)}.", tone="caution")
        if harmed:
            headline = f"The correction makes {name} worse {weeks_ahead(harmed)}."
            yield Finding(
                headline, f"`correct: false` under outside.{name} leaves it out.", "caution"
            )


def event_findings(skill: pd.DataFrame, events: Iterable[str]) -> Iterator[Finding]:
    """Give the blend's Brier skill for each event."""
    for name in events:
        scores = skill[skill["model"] == BLEND].groupby("lead")[f"brier_skill_{name}"].mean()
        if scores.isna().all():
            yield Finding(
                f"{name} came never or always in the test years, so its chances are untested.",
                tone="caution",
            )
            continue
        by_lead = listed(f"{number(score)} at lead {lead}" for lead, score in scores.items())
        yield Finding(
            f"The chances of {name} have a Brier skill of {by_lead}.",
            "Zero is no better than its usual chance, given the season and the trend.",
        )


def fortnight_finding(fortnight: pd.DataFrame) -> Finding:
    """Give the blend's scores for the mean of weeks 3 and 4, over all the test weeks."""
    rows = fortnight[fortnight["outside"].isna()] if "outside" in fortnight else fortnight
    return Finding(
        f"The mean of weeks 3 and 4 has a tercile RPSS of {number(rows['rpss'].mean())}.",
        _errors(rows),
    )


def _errors(rows: pd.DataFrame) -> str:
    ours, reference = rows["rmse"].mean(), rows["climatology_rmse"].mean()
    change = f"{percent(abs(1 - ours / reference), 1)} {'below' if ours <= reference else 'above'}"
    return f"The mean RMSE is {number(ours)} K, {change} climatology's {number(reference)} K."
