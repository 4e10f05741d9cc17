"""The order of the report, and of the comparison that is one part of it."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from swelter.attribution.places import by_place, claim_counts, maps_name
from swelter.attribution.report import (
    data,
    degrees,
    extremes,
    findings,
    places,
    robustness,
    shares,
    skill,
    words,
)
from swelter.attribution.report.case import CaseResults, read_sites
from swelter.attribution.report.explanation import check_blocks, explanation_blocks
from swelter.attribution.report.places import Places
from swelter.climate.calendar import format_season
from swelter.report.page import Block, Finding, Page, Section, listed
from swelter.results import Results

Sites = dict[str, list[CaseResults]]
MAX_OPEN_SITES = 6
MAX_SECTIONS = 8
"""With more sites, the report has maps and a summary in place of a section for each."""

GLOSSARY = (
    "Circulation is the large-scale weather, less the rise of the fields that warming brings "
    "(unless the findings say otherwise). Land, or soil, is the ground's moisture at the site, or "
    "a drought index. Forcing, or warming, is CO₂ or another slow series, which stands for all "
    "that has changed along with it. What warming does by drying the soil is counted to the soil.",
    "Degrees share out a day's departure from the reference years' normal. They come from networks "
    "that predict that anomaly, and they add up to it with what is unexplained.",
    "Shares and skill come from an ensemble of networks that says whether a day will be extreme. A "
    "SHAP value is how far an input moved the log-odds of that, relative to ordinary days of the "
    "training years; one unit multiplies the odds by 2.7. A share is an input's part in the sum of "
    "absolute SHAP values, on the quarter of the test days that the model ranks likeliest. It is "
    "no share of the temperature. Neither degrees nor shares prove a cause: a driver can take the "
    "credit for what goes with it.",
)
ON_A_GRID = (
    "On a grid, each cell has one model in place of an ensemble: a smooth pattern and analogues of "
    "the flow, which are described once for each tile of neighbouring cells."
)


def report_page(results: Results) -> Page:
    """Return the whole report of a study."""
    if variants := _many_places(results):
        return _map_page(results, variants)
    sites = read_sites(results)
    failed = findings.failures(results.optional_table("failures"))
    if not sites:
        return Page("No results", "Every site and variant failed.", [Section("Findings", failed)])
    cases = [case for variants in sites.values() for case in variants]
    firsts = [variants[0] for variants in sites.values()]
    sections = [
        Section(
            "Findings",
            [
                *failed,
                *_overview(firsts),
                *_by_site(sites, findings.site_findings),
                Section("Read with care", findings.cautions(sites)),
                Section("What the words mean", GLOSSARY),
            ],
        ),
        Section("Degrees", _by_site(sites, lambda variants: degrees.degree_blocks(variants[0]))),
        Section("Drivers", _by_site(sites, lambda variants: _drivers(variants[0]))),
        Section(
            "Skill", [*_by_site(sites, lambda own: _skill(own[0])), *skill.tuning_blocks(cases)]
        ),
        _robustness(sites, robustness.variant_blocks(results.folder / "study.yaml")),
        Section(
            "Extreme days",
            [
                *_by_site(sites, lambda variants: extremes.extreme_blocks(variants[0])),
                extremes.class_counts(cases),
            ],
        ),
        Section("Data", [data.domain_plot(firsts), *_by_site(sites, _data)]),
        Section("Checks", check_blocks(cases)),
        Section("Variants in full", [v for own in sites.values() for v in _variants(own)]),
    ]
    where = ", ".join(sites) if len(sites) <= 3 else f"{len(sites)} sites"
    title = f"What drove the {firsts[0].target.extremes}? ({where})"
    return Page(title, _definition(firsts[0]), sections, _banner(results), _footer())


def _footer() -> str:
    return f"Written by swelter {version('swelter')} from the result files beside this page."


def _many_places(results: Results) -> dict[str, Places]:
    """Return each variant's results by place, if the study is of a grid or of many sites."""
    skill, variants = results.optional_table("skill"), {}
    if "cell_claims" in results.tables:
        for variant in skill["variant"].unique():
            grid = xr.load_dataset(results.folder / maps_name(variant))
            claims = results.optional_table("cell_claims", variant=variant)
            variants[variant] = Places(
                grid.to_dataframe().reset_index(), claims, grid.attrs, "cell"
            )
    elif skill["site"].nunique() > MAX_SECTIONS:
        cases = [case for own in read_sites(results).values() for case in own]
        for variant in skill["variant"].unique():
            own = {case.site: case for case in cases if case.variant == variant}
            names = "decades", "shares", "skill", "claims"
            tables = {name: results.optional_table(name, variant=variant) for name in names}
            rows = by_place(tables, ["site"]).loc[list(own)]
            rows["lat"] = [case.about["site_lat"] for case in own.values()]
            rows["lon"] = [case.about["site_lon"] for case in own.values()]
            first = next(iter(own.values()))
            about = first.about | {"years": next(iter(first.latest("all")["years"]), "")}
            variants[variant] = Places(rows, claim_counts(tables["claims"]), about, "site")
    return variants


def _map_page(results: Results, variants: dict[str, Places]) -> Page:
    def blocks(variant: str, own: Places) -> list[Block]:
        table = [places.site_table(own)] if own.noun == "site" else []
        return [
            *places.map_blocks(own, f"{'grid' if own.noun == 'cell' else 'sites'}.{variant}"),
            *table,
        ]

    (name, first), *others = variants.items()
    if first.noun == "site":
        sites = read_sites(results)
        cautions, verdicts = findings.site_faults(sites), [robustness.verdict_counts(results)]
    else:
        notes = results.table("notes").query("topic == 'cells'")["note"].unique()
        cautions, verdicts = [Finding("Mind the cells.", note, "caution") for note in notes], []
    found: list[Block] = [
        *findings.failures(results.optional_table("failures")),
        *places.place_findings(first),
        Section("Read with care", cautions),
        Section("What the words mean", [*GLOSSARY, *[ON_A_GRID] * (first.noun == "cell")]),
    ]
    sections = [
        Section("Findings", found),
        Section("Maps", blocks(name, first)),
        Section("Robustness", verdicts),
    ]
    folded = [
        Section(v, [*places.place_findings(own), *blocks(v, own)], folded=True) for v, own in others
    ]
    target, count = first.target, words.counted(int(first.rows["auc"].count()), first.noun)
    return Page(
        f"What drove the {target.extremes}? ({count})",
        f"{_extreme_days(target, first.about['months'])} Tested on {first.about['test_years']}.",
        [*sections, Section("Variants", folded)],
        _banner(results),
        _footer(),
    )


def comparison_page(results: Results) -> Page:
    """Return the verdicts and the robustness section alone."""
    sites = read_sites(results)
    cases = [case for variants in sites.values() for case in variants]
    found = [
        *findings.failures(results.optional_table("failures")),
        *_overview([variants[0] for variants in sites.values()]),
        *_by_site(sites, robustness.verdict_findings),
        Section("Read with care", findings.cautions(sites)),
        Section("What the words mean", GLOSSARY),
    ]
    return Page(
        "Which conclusions are robust?",
        f"A comparison of {words.counted(len(cases), 'run')} at {listed(sites)}.",
        [Section("Findings", found), _robustness(sites, [robustness.runs_table(cases)])],
        _banner(results),
    )


def answers(results: Results) -> list[str]:
    """Return each site's answer in degrees and what casts doubt on it, as lines of text."""
    if variants := _many_places(results):
        return [each.headline for each in places.place_findings(next(iter(variants.values())))]
    return [
        f"{site}: {finding.headline}"
        for site, cases in read_sites(results).items()
        for finding in findings.answer(cases)
    ]


def _banner(results: Results) -> str:
    notes = results.optional_table("notes")
    return words.SYNTHETIC if len(notes) and (notes["topic"] == "synthetic").any() else ""


def _extreme_days(target: words.Target, months: ArrayLike) -> str:
    season = format_season(np.atleast_1d(months).tolist())
    return f"Days from {season} whose {target.quantity} was {target.limit}."


def _definition(case: CaseResults) -> str:
    about = case.about
    networks = words.counted(about["members"], f"{about['architecture']} network")
    return (
        f"{_extreme_days(case.target, case.months)} "
        f"The model is {networks}, tested on "
        f"{about['test_years']} and explained by {about['explainer']}."
    )


def _by_site(sites: Sites, blocks: Callable[[list[CaseResults]], Sequence[Block]]) -> list[Block]:
    """Return each site's blocks: under its name if there are several, and folded if many."""
    if len(sites) == 1:
        return list(blocks(*sites.values()))
    folded = len(sites) > MAX_OPEN_SITES
    return [Section(site, blocks(cases), folded) for site, cases in sites.items()]


def _overview(firsts: list[CaseResults]) -> list[Block]:
    if len(firsts) == 1:
        return []
    cases, extremes = {case.site: case for case in firsts}, firsts[0].target.extremes
    in_degrees = f"The parts of the anomaly on the latest decade's {extremes}, site by site."
    return [
        *degrees.side_by_side("sites-degrees", cases, in_degrees),
        shares.side_by_side("sites", cases, f"Each driver's share in the risk of {extremes}."),
    ]


def _drivers(case: CaseResults) -> list[Block]:
    warning: list[Block] = [findings.withheld(case)] if case.skill_warning else []
    if case.shares("driver")["share"].isna().all():
        return warning
    return [*warning, *shares.share_blocks(case), *explanation_blocks(case)]


def _skill(case: CaseResults) -> list[Block]:
    return [skill.skill_plot(case), skill.skill_table(case)]


def _robustness(sites: Sites, what_differs: Sequence[Block]) -> Section:
    cases = [case for variants in sites.values() for case in variants]
    blocks = [robustness.RULE, *what_differs, *_by_site(sites, robustness.robustness_blocks)]
    return Section("Robustness", blocks + [skill.skill_overview(cases)] * (len(cases) > 1))


def _data(cases: list[CaseResults]) -> list[Block]:
    return [*data.correlation_blocks(cases), *data.note_blocks(cases)]


def _variants(cases: list[CaseResults]) -> list[Section]:
    sections = []
    for case in cases[1:]:
        blocks = [_definition(case), *degrees.degree_blocks(case), *_drivers(case), *_skill(case)]
        if not extremes.same_extremes(case, cases[0]):
            blocks += extremes.extreme_blocks(case)
        sections.append(Section(f"{case.site}: {case.variant}", blocks, folded=True))
    return sections
