"""Whether a site's conclusions survive its variants."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from swelter.attribution.explain.verdicts import (
    MIN_AUC,
    MIN_EXPLAINED_DAYS,
    REPEATED,
    verdicts_table,
)
from swelter.attribution.report import degrees, words
from swelter.attribution.report.case import CaseResults
from swelter.attribution.report.shares import side_by_side
from swelter.report.maps import format_lat, format_lon
from swelter.report.page import Block, Finding, Table, number
from swelter.results import Results
from swelter.study.document import read_document
from swelter.sweep.estimates import asking_otherwise, read_variants

RULE = (
    "A claim holds in a variant when its margin is positive, and so is its whole 90% interval from "
    "resampled years. It is robust if it holds in every variant that has enough skill, and there "
    "is more than one; supported if it holds and no other variant tested it; fragile if it holds "
    "in only some. If it holds in none, it is contradicted when its whole interval is negative in "
    "the first variant, and otherwise inconclusive. The verdict is withheld when the first variant "
    f"has no interval or too little skill: a test AUC under {MIN_AUC} or not clearly above chance, "
    f"or fewer than {MIN_EXPLAINED_DAYS} test days called extreme. A verdict is about what the "
    "models have learnt, and answers only the objections that the variants raise. Variants that "
    "ask another question, and climate models beside observations, have no part in it."
)
_HEADLINES = {
    "robust": "{Claim}: robust.",
    "supported": "{Claim}: supported.",
    "fragile": "Only some variants show that {claim}: fragile.",
    "inconclusive": "It is not shown that {claim}: inconclusive.",
    "contradicted": "It is not true that {claim}: contradicted.",
}
_IN_WORDS = {
    "forcing.variable: year": "the year in place of CO₂, to see whether any trend would do",
    "circulation.detrend: True": "fields without their trend, in which warming could hide",
    "extras.noise: True": "a random input, whose share shows what chance alone is given",
    "extras.yesterday: True": "yesterday's heat as an input, for which dry soil could stand in",
}


def verdict_findings(cases: Sequence[CaseResults]) -> list[Finding]:
    """Return the verdict on each claim at one site, in plain words."""
    others = asking_otherwise(cases[0].tables.results)
    claims = pd.concat([case.table("claims") for case in cases])
    claims = claims[~claims["variant"].isin(others) & (claims["reason"] != REPEATED)]
    return [
        _verdict(words.typeset(row.claim), row.verdict, claims[claims["claim"] == row.claim])
        for row in (verdicts_table(claims).itertuples() if len(claims) else ())
    ]


def _verdict(claim: str, verdict: str, tested: pd.DataFrame) -> Finding:
    first = tested.iloc[0]
    if verdict == "withheld":
        detail = f"In “{first['variant']}”, {first['reason']}."
        return Finding(f"No verdict on whether {claim}: withheld.", detail, "caution")

    sentences = {
        "holds": "It holds in {}.",
        "unclear": "Resampled years leave it open in {}.",
        "reversed": "The opposite holds in {}.",
        "withheld": "It could not be judged in {}.",
    }
    detail = " ".join(
        sentence.format(words.quoted(variants))
        for status, sentence in sentences.items()
        if len(variants := tested["variant"][tested["status"] == status])
    )
    if len(tested) == 1:
        alone = {
            "holds": "It survives resampling the years",
            "unclear": "Resampled years leave it open",
            "reversed": "The opposite survives resampling the years",
        }
        detail = f"{alone[first['status']]}; no other variant tested it."
    detail += f" In “{first['variant']}”: {words.typeset(first['reason'])}."
    headline = _HEADLINES[verdict].format(claim=claim, Claim=words.capitalised(claim))
    return Finding(
        headline, detail, "caution" if verdict in ("fragile", "inconclusive") else "result"
    )


def verdict_counts(results: Results) -> Table:
    """Return at how many sites each claim gets each verdict."""
    verdicts = results.table("verdicts")
    counts = pd.crosstab(verdicts["claim"].map(words.typeset), verdicts["verdict"])
    counts = counts.filter([*_HEADLINES, "withheld"]).rename_axis(index="claim", columns=None)
    return Table(counts.reset_index().rename(columns=str.capitalize), f"Sites by verdict. {RULE}")


def variant_blocks(study: Path) -> list[Block]:
    """Return what each variant in a resolved study file changes, if there is such a file."""
    variants = read_document(study).get("variants") if study.exists() else None
    if not variants:
        return []
    changes = [
        (name, "; ".join(_IN_WORDS.get(each, each) for each in _changes(overlay)) or "nothing")
        for name, overlay in variants.items()
    ]
    table = pd.DataFrame(changes, columns=["Variant", "Changes"])
    return [Table(table, "How each variant differs from the base study.", prose=("Changes",))]


def runs_table(cases: Sequence[CaseResults]) -> Table:
    """Return what each run was, for runs that need not come from one study file."""
    rows = [
        {
            "Site": case.site,
            "Variant": case.variant,
            "Place": f"{format_lat(case.about['site_lat'])} {format_lon(case.about['site_lon'])}",
            "Extreme": f"{case.target.quantity} {case.target.limit}",
            "Inputs": ", ".join(map(words.feature_label, case.shares("feature").index)),
            "Method": f"{case.about['architecture']}, {case.about['explainer']}",
            "Test years": case.about["test_years"],
        }
        for case in cases
    ]
    caption = "The runs. Those with one site's name count as its variants, the first as its base."
    return Table(
        pd.DataFrame(rows), caption, labels=2, prose=("Place", "Extreme", "Inputs", "Method")
    )


def _changes(overlay: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    place = ".".join(keys)
    if overlay is None:
        yield f"no {place}"
    elif not isinstance(overlay, dict):
        values = overlay if isinstance(overlay, list) else [overlay]
        yield f"{place}: {', '.join(f'{v:g}' if isinstance(v, float) else str(v) for v in values)}"
    elif "use" in overlay:  # another plugin, whose every default is written out
        yield f"{place}: {overlay['use']}"
    else:
        for key, value in overlay.items():
            yield from _changes(value, (*keys, key))


def robustness_blocks(cases: Sequence[CaseResults]) -> list[Block]:
    """Return one site's shares side by side, its claims, and the agreement of its variants."""
    blocks: list[Block] = []
    typed = read_variants(cases[0].tables.results).query("role != 'sweep'")["variant"].tolist()
    variants = {case.variant: case for case in cases if case.variant in typed or not typed}
    if len(variants) > 1:  # a sweep has its curve
        caption = "The parts of the anomaly on the latest decade's extreme days, in each variant."
        blocks += degrees.side_by_side(f"{cases[0].site}.variants-degrees", variants, caption)
        caption = "Driver shares in each variant."
        blocks.append(side_by_side(f"{cases[0].site}.variants", variants, caption))
    claims = pd.concat([case.table("claims") for case in cases])
    if len(claims):
        blocks.append(_claims_table(claims))
    agreement = pd.concat([case.table("agreement") for case in cases])
    if len(agreement):
        blocks.append(_agreement_table(agreement))
    return blocks


def _claims_table(claims: pd.DataFrame) -> Table:
    rows = [
        {
            "Claim": words.capitalised(words.typeset(str(claim))),
            "Variant": row.variant,
            "Margin (90% interval)": words.with_span(
                row.margin, row.low, row.high, 1 if row.unit == "points" else 2, signed=True
            ),
            "Unit": words.typeset(str(row.unit)),
            "Status": f"withheld: {row.reason}" if row.status == "withheld" else row.status,
        }
        for claim, tested in claims.groupby("claim", sort=False)
        for row in tested.itertuples()
    ]
    caption = (
        "Each claim in each variant that can test it. Where drivers are ranked, the margin is the "
        "lead of one over the other: in degrees on the latest decade's extreme days or, in a study "
        "without degrees, in points of pooled share. Otherwise it is the slope of a driver's part, "
        "counted towards the extreme. Only in degrees is the soil's slope free of past heat."
    )
    return Table(pd.DataFrame(rows), caption, labels=2, prose=("Unit", "Status"))


def _agreement_table(agreement: pd.DataFrame) -> Table:
    rows = {
        "Variant": agreement["variant"],
        "Ranks of inputs": agreement["rank_correlation"].map(number),
        "Maps": agreement["map_correlation"].map(number),
        "Largest gap (points)": [number(gap, 1) for gap in agreement["largest_difference"]],
    }
    caption = (
        f"Agreement with “{agreement['against'].iloc[0]}”: Spearman's correlation of the shares of "
        "the inputs in common (three or more), the correlation of the mean absolute SHAP maps, and "
        "the largest gap between pooled driver shares."
    )
    return Table(pd.DataFrame(rows), caption)
