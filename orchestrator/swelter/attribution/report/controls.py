"""What each control showed, set beside the study's first variant."""

from collections.abc import Callable, Iterator, Sequence

from swelter.attribution.explain.claims import DRY_SOIL_HEATS
from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults
from swelter.report.page import Finding, listed, number

SAME_AUC = 0.005


def control_findings(cases: Sequence[CaseResults]) -> Iterator[Finding]:
    """Yield a finding for each of a site's variants that is a control, and can be interpreted."""
    base, *others = cases
    for case in others:
        if case.variant in _CONTROLS and not (base.skill_warning or case.skill_warning):
            yield from _CONTROLS[case.variant](base, case)


def _has(case: CaseResults, feature: str) -> bool:
    return feature in case.shares("feature").index


def _has_forcing(case: CaseResults) -> bool:
    return "forcing" in case.shares("driver").index


def _skill(base: CaseResults, control: CaseResults) -> str:
    before, after = (number(case.skill()["auc"], 3) for case in (base, control))
    return f"The test AUC goes from {before} to {after}."


def _warming(base: CaseResults, control: CaseResults) -> tuple[bool, str]:
    """Return whether warming's part stays within its interval, and a sentence on how it moves."""
    if all("forcing" in case.latest("all").index for case in (base, control)):
        before, after = (case.latest("all").loc["forcing"] for case in (base, control))
        old, new, what = before["value"], after["value"], "part in the long-term change"
        units = f"\N{NBSP}{base.target.units}"
    else:
        before, after = (case.shares("driver").loc["forcing"] for case in (base, control))
        old, new, what, units = before["share"], after["share"], "share", "%"
    moves = f"Warming's {what} goes from {number(old, 1)}{units} to {number(new, 1)}{units}."
    return not (new < before["low"] or new > before["high"]), moves


def _noise(base: CaseResults, control: CaseResults) -> Iterator[Finding]:
    if not _has(control, "noise"):
        return
    shares = control.shares("driver")
    noise = shares.loc["noise"]
    chance = noise[["share", "high"]].max()
    small = shares.index[shares["share"] <= chance].drop("noise")
    detail = "Every driver's share is clear of that."
    if len(small):
        detail = f"The share of {listed(map(words.driver_name, small))} is within reach of that."
    size = words.with_span(noise["share"], noise["low"], noise["high"])
    headline = f"Control “noise”: chance alone earns a share of {size} percent."
    yield Finding(headline, detail, "caution" if len(small) else "result")


def _year(base: CaseResults, control: CaseResults) -> Iterator[Finding]:
    if not (_has(control, "year") and _has_forcing(base)):
        return
    _, moves = _warming(base, control)
    if control.skill()["auc"] > base.skill()["auc"] - SAME_AUC:
        headline = "the year does as well as the forcing, so “warming” means any steady trend"
    else:
        headline = "a steady trend predicts less well than the forcing"
    yield Finding(f"Control “year”: {headline}.", f"{_skill(base, control)} {moves}")


def _no_forcing(base: CaseResults, control: CaseResults) -> Iterator[Finding]:
    if _has_forcing(control) or not _has_forcing(base):
        return
    needed = control.skill()["auc"] < base.skill()["auc"] - SAME_AUC
    detail = f"{_skill(base, control)} Within a decade, the forcing hardly changes the days' ranks."
    if len(base.latest("all")) and len(control.latest("all")):
        before, after = (case.latest("all")["value"] for case in (base, control))
        low, high = base.latest("all").loc["unexplained", ["low", "high"]]
        needed |= not low <= after["unexplained"] <= high
        detail = (
            f"What is unexplained of the long-term change goes from "
            f"{number(before['unexplained'], 1)} to {number(after['unexplained'], 1)}\N{NBSP}"
            f"{base.target.units}. {_skill(base, control)}"
        )
    headline = "do not make up for" if needed else "do about as well without"
    yield Finding(f"Control “no-co2”: the other drivers {headline} the forcing.", detail)


def _detrended(base: CaseResults, control: CaseResults) -> Iterator[Finding]:
    if not (control.about.get("detrend", 1) and _has_forcing(base) and _has_forcing(control)):
        return
    stays, moves = _warming(base, control)
    headline = "hardly matters" if stays else "changes what is credited to warming"
    yield Finding(
        f"Control “detrended”: taking each cell's trend out of the fields {headline}.",
        f"{moves} That is {'within' if stays else 'outside'} its interval. {_skill(base, control)}",
        "result" if stays else "caution",
    )


def _yesterday(base: CaseResults, control: CaseResults) -> Iterator[Finding]:
    if not _has(control, "yesterday"):
        return
    share = number(control.shares("driver")["share"]["yesterday"], 0)
    headline = f"Control “yesterday”: the day before takes a share of {share}%"
    before, after = (
        case.table("claims").set_index("claim")["status"].get(DRY_SOIL_HEATS)
        for case in (base, control)
    )
    lost = before == "holds" and after != "holds"
    if before == "holds":
        headline += f", and the soil's effect {'does not survive' if lost else 'survives'} it"
    detail = f"It holds the other drivers' earlier work, and is no rival. {_skill(base, control)}"
    yield Finding(f"{headline}.", detail, "caution" if lost else "result")


_CONTROLS: dict[str, Callable[[CaseResults, CaseResults], Iterator[Finding]]] = {
    "noise": _noise,
    "year": _year,
    "no-co2": _no_forcing,
    "detrended": _detrended,
    "yesterday": _yesterday,
}
