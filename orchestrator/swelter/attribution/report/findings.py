"""What a site's results come to, in plain words."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from swelter.attribution.explain.shares import CONFIDENT_PERCENT
from swelter.attribution.explain.verdicts import MIN_AUC
from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults
from swelter.attribution.report.controls import control_findings
from swelter.attribution.report.counts import trend_findings
from swelter.attribution.report.degrees import degree_findings, truth_findings
from swelter.attribution.report.explanation import failed_checks
from swelter.attribution.report.robustness import verdict_findings
from swelter.report.page import Finding, listed, number
from swelter.sweep.estimates import asking_otherwise

Sites = dict[str, list[CaseResults]]
GOOD_AUC, FAIR_AUC = 0.9, 0.8
NEAR_TRUTH_POINTS = 10
CANCELLING = 0.8
"""A driver's inputs are said to cancel when pooling leaves less than this part of its share."""
MANY_DROPPED = 0.05
MAX_DETAILS = 8
NOTES = {
    "extrapolation": "The test years lie beyond what the classifier has seen.",
    "dropped": "Some days lack data, and were left out.",
    "forcing": "Some values of the forcing are estimates.",
}
RECORD_FAULTS = {
    "break": "The record has a break, which can pass for warming.",
    "shift": "The record's dates may be off.",
}


def answer(case: CaseResults) -> Finding:
    """Return a case's answer in a sentence: in degrees, or else in shares."""
    return withheld(case) if case.skill_warning else _results(case)[0]


def site_findings(cases: Sequence[CaseResults]) -> list[Finding]:
    """Return what follows a site's answer: more of its first variant, and the verdicts."""
    first = cases[0]
    return [
        *([] if first.skill_warning else _results(first)[1:]),
        *truth_findings(first),
        *_truth(first),
        *verdict_findings(cases),
        *control_findings(cases),
        *_skill(first),
        *(_against(first, model) for model in first.baselines if pd.notna(first.skill()["auc"])),
        *trend_findings(first),
    ]


def _results(case: CaseResults) -> list[Finding]:
    return [*(degree_findings(case) if len(case.table("decades")) else ()), *_shares(case)]


def _record_faults(cases: Sequence[CaseResults]) -> Iterator[Finding]:
    """Yield each kind of fault in the target's record, as the first variant to show it tells it."""
    others = asking_otherwise(cases[0].tables.results)  # their records are not the answer's
    cases = [cases[0], *(case for case in cases[1:] if case.variant not in others)]
    for topic, headline in RECORD_FAULTS.items():
        notes = ((case, row) for case in cases for row in case.table("notes").itertuples())
        for case, row in islice((each for each in notes if each[1].topic == topic), 1):
            where = "" if case is cases[0] else f"In “{case.variant}”: "
            yield Finding(headline, where + words.typeset(str(row.note)), "caution")


def raw_fields(about: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield a caution if a result file's attributes say that the fields kept their rise."""
    if not (about.get("remove_rise") or about.get("detrend")):
        yield Finding("Here warming counts as circulation.", words.RAW_FIELDS, "caution")


def withheld(case: CaseResults) -> Finding:
    """Return the warning that goes with a model that has too little skill."""
    detail = f"The model has too little skill to be explained: {case.skill_warning}."
    if case.explained_days:
        detail += " Its numbers are given for the record, and are not evidence."
    return Finding("No conclusion about the drivers can be drawn.", detail, "failure")


def _percent(share: pd.Series) -> str:
    interval = words.span(share["low"], share["high"], 0)
    return f"{number(share['share'], 0)}%" + (f" (90% interval {interval})" if interval else "")


def _shares(case: CaseResults) -> Iterator[Finding]:
    drivers = case.shares("driver").sort_values("share", ascending=False)
    features = case.shares("feature")["share"]
    largest, *others = drivers.index
    called = {driver: words.driver_name(driver) for driver in drivers.index}
    called["forcing"] = (
        "CO₂" if "co2" in features else "the year" if "year" in features else "warming"
    )
    name = called[largest]
    if others:
        headline = (
            f"{words.capitalised(name)} counts most in the risk of {case.target.extremes}, "
            f"with a share of {_percent(drivers.loc[largest])}."
        )
        rest = listed(f"{called[d]} {_percent(drivers.loc[d])}" for d in others)
        detail = [f"Then {'come' if len(others) > 1 else 'comes'} {rest}."]
    else:
        headline, detail = f"The model was given {name} alone, so no drivers are compared.", []
    if len(features) > 1 and (strongest := features.idxmax()) != "circulation":
        meaning = words.feature_meaning(strongest)
        detail.append(f"The strongest input is {meaning}, with {number(features.max(), 0)}%.")
    for driver, share in drivers[drivers["share"] >= 1].iterrows():
        if share["signed_share"] < -share["share"] / 2:
            detail.append(f"On these days {called[str(driver)]} mostly lowered the risk.")
        if share["pooled_share"] < CANCELLING * share["share"]:
            detail.append(
                f"The {called[str(driver)]} inputs partly cancel each other: pooled, they have "
                f"{number(share['pooled_share'], 0)}%."
            )
    rightly = case.skill(coverage=CONFIDENT_PERCENT)["tp"]
    detail.append(
        f"The shares rest on the {words.counted(case.explained_days, 'test day')} that the model "
        f"ranks likeliest to be extreme (at most a quarter of them all), of which {rightly:,.0f} "
        "were."
    )
    if "forcing" in drivers.index:
        detail.append(
            f"The share of {called['forcing']} holds for {case.about['test_years']} only: it "
            "measures how far those years lie from the training years, so other test years would "
            "give another, or the opposite sign."
        )
    if drivers["low"].isna().all():
        detail.append("They have no interval, for want of refits, so their uncertainty is unknown.")
    yield Finding(headline, " ".join(detail))


def _truth(case: CaseResults) -> Iterator[Finding]:
    drivers = case.shares("driver").dropna(subset=["share", "true_share"])
    if drivers.empty:
        return
    error = (drivers["share"] - drivers["true_share"]).abs().max()
    pairs = listed(
        f"{words.driver_name(row.Index)} {row.share:.0f}% against {row.true_share:.0f}%"
        for row in drivers.itertuples()
    )
    detail = f"Found and true: {pairs}."
    if error <= NEAR_TRUTH_POINTS:
        yield Finding(
            f"The planted shares are recovered to within {number(error, 1)} points.", detail
        )
    else:
        headline = f"The planted shares are missed by up to {number(error, 1)} points."
        yield Finding(headline, detail, "caution")


def _skill(case: CaseResults) -> Iterator[Finding]:
    skill = case.skill()
    hot, called = skill["tp"] + skill["fn"], skill["tp"] + skill["fp"]
    if pd.isna(skill["auc"]):
        detail = f"Of {words.counted(int(skill['days']), 'test day')}, {hot:,.0f} were extreme."
        yield Finding("Skill cannot be measured.", detail, "failure")
        return
    grades = {GOOD_AUC: "well", FAIR_AUC: "fairly well", MIN_AUC: "only roughly", 0: "poorly"}
    grade = next(word for least, word in grades.items() if skill["auc"] >= least)
    interval = words.span(skill["auc_low"], skill["auc_high"], 2)
    detail = (
        f"In {case.about['test_years']}, which it never saw, its AUC is {number(skill['auc'])}"
        + (f" (90% interval {interval})" if interval else "")
        + f", where 0.5 is chance and 1 is perfect. It catches {skill['tp']:,.0f} of {hot:,.0f} "
        f"extreme days, with {words.counted(int(called - skill['tp']), 'false alarm')}; training "
        "makes a miss cost more than a false alarm."
    )
    confident = case.skill(coverage=CONFIDENT_PERCENT)["balanced_accuracy"]
    if pd.notna(confident):
        detail += (
            f" Balanced accuracy is {number(skill['balanced_accuracy'])} on all days, and "
            f"{number(confident)} on the half of them that it is surest of."
        )
    headline = f"The model tells extreme days from others {grade}."
    yield Finding(headline, detail, "result" if skill["auc"] >= FAIR_AUC else "caution")


def _against(case: CaseResults, baseline: str) -> Finding:
    skill, name = case.skill(baseline), case.model_name(baseline)
    low, high = skill["auc_gain_low"], skill["auc_gain_high"]
    what = "The latest known anomaly alone"
    if baseline != "persistence":
        what = f"Given the same inputs, {name}"
    detail = (
        f"{what} scores an AUC of {number(skill['auc'], 3)}, against the model's "
        f"{number(case.skill()['auc'], 3)}."
    )
    if difference := words.span(low, high, 3, signed=True):
        detail += f" The 90% interval of the difference is {difference}."
    if name == "logistic regression" and case.shares("driver")["true_share"].notna().any():
        detail += " The planted drivers simply add up, so here a network can at best tie with it."
    if low > 0:
        return Finding(f"It beats {name}.", detail)
    if high < 0:
        return Finding(f"It is beaten by {name}.", detail, "caution")
    if pd.isna(low):
        return Finding(f"The test years are too few to rank it against {name}.", detail, "caution")
    return Finding(f"It does not clearly differ from {name}.", detail, "caution")


def cautions(sites: Sites) -> list[Finding]:
    """Return what changes how to read the answer, the gravest first."""
    return _shared(sites, _cautions)


def limits(sites: Sites) -> list[Finding]:
    """Return the lesser cautions: those that leave the answer as it is."""
    return _shared(sites, _limits)


def _shared(
    sites: Sites, of_site: Callable[[Sequence[CaseResults]], Iterable[tuple[str, str]]]
) -> list[Finding]:
    """Say each caution once, with the sites that it is for."""
    places: dict[str, dict[str, list[str]]] = {}
    for site, cases in sites.items():
        for headline, detail in of_site(cases):
            places.setdefault(headline, {}).setdefault(detail, []).append(site)

    def located(details: dict[str, list[str]]) -> str:
        if len(details) > MAX_DETAILS:
            at = [site for names in details.values() for site in names]
            where = "every site" if len(at) == len(sites) else listed(at)
            return f"At {where}. See notes.csv, checks.csv and verdicts.csv."
        return " ".join(
            detail if len(at) == len(sites) else f"At {listed(at)}: {detail}"
            for detail, at in details.items()
        )

    return [Finding(headline, located(details), "caution") for headline, details in places.items()]


def _cautions(cases: Sequence[CaseResults]) -> Iterator[tuple[str, str]]:
    first = cases[0]
    for fault in (*_record_faults(cases), *raw_fields(first.about)):
        yield fault.headline, fault.detail
    for verdict in verdict_findings(cases):
        if verdict.headline.endswith(": fragile."):
            yield verdict.headline, verdict.detail
    yield from failed_checks([first])
    yield from _notes(first, _grave_topics(first))


def _limits(cases: Sequence[CaseResults]) -> Iterator[tuple[str, str]]:
    first, *others = cases
    yield from _notes(first, NOTES.keys() - _grave_topics(first))
    if weak := [f"In “{c.variant}”, {c.skill_warning}." for c in others if c.skill_warning]:
        yield "Not every variant has the skill to be explained.", " ".join(weak)
    for headline, detail in failed_checks(others) if others else ():
        yield headline.replace("The explanation", "Another variant's explanation"), detail


def _grave_topics(case: CaseResults) -> set[str]:
    """Return the topics of the notes that bear on the answer, and not just on the classifier."""
    days = case.table("counts")["days"]
    grave = {"dropped"} if days.mean() < (1 - MANY_DROPPED) * days.max() else set()
    return grave if len(case.table("decades")) else grave | {"extrapolation"}


def _notes(case: CaseResults, topics: Collection[str]) -> Iterator[tuple[str, str]]:
    notes = case.table("notes")
    for topic, headline in NOTES.items():
        said = [row.note for row in notes.itertuples() if row.topic == topic and topic in topics]
        if said:
            yield headline, words.typeset(" ".join(map(str, said)))


def failures(table: pd.DataFrame) -> list[Finding]:
    """Return a finding for each error in ``failures.csv``, naming the cases that it stopped."""
    if table.empty:
        return []
    return [
        Finding(
            f"No results for {listed(rows['site'] + ' (' + rows['variant'] + ')')}."
            if len(rows) <= words.MAX_QUOTED
            else f"No results for {len(rows)} sites or variants: see failures.csv.",
            f"{error} The verdicts leave out what failed.",
            "failure",
        )
        for error, rows in table.groupby("error", sort=False, dropna=False)
    ]
