"""The order of the report, and of the comparison that is one part of it."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

from swelter.report.attribution import data, extremes, findings, robustness, shares, skill, words
from swelter.report.attribution.case import CaseResults, read_sites
from swelter.report.attribution.checks import check_blocks
from swelter.report.attribution.explanation import explanation_blocks
from swelter.report.attribution.tuning import tuning_blocks
from swelter.report.page import Block, Page, Section, listed
from swelter.results import Results

Sites = dict[str, list[CaseResults]]
MAX_OPEN_SITES = 6

GLOSSARY = (
    "The model is an ensemble of networks that says whether a day will be extreme. Its inputs "
    "belong to up to three drivers. Circulation is the large-scale weather of the days before. "
    "Land is the soil's moisture at the site, or a drought index. Forcing is CO₂, which stands for "
    "everything that has changed slowly along with it.",
    "A SHAP value is how far an input moved the log-odds of an extreme day, relative to ordinary "
    "days of the training years; one unit multiplies the odds by 2.7. A share is an input's part "
    "in the sum of absolute SHAP values, on the test days that the model confidently calls "
    "extreme. It says what the model relies on. It is neither a share of the temperature nor proof "
    "of a cause: a driver can take the credit for what goes with it.",
)


def report_page(results: Results) -> Page:
    """Return the whole report of a study."""
    sites = read_sites(results)
    failed = findings.failures(results.optional_table("failures"))
    footer = f"Written by swelter {version('swelter')} from the result files beside this page."
    if not sites:
        return Page("No results", "Every site and variant failed.", [Section("Findings", failed)])
    cells = [cell for variants in sites.values() for cell in variants]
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
        Section("Drivers", _by_site(sites, lambda variants: _drivers(variants[0]))),
        Section("Skill", [*_by_site(sites, lambda own: _skill(own[0])), *tuning_blocks(cells)]),
        _robustness(sites, robustness.variant_blocks(results.folder / "study.yaml")),
        Section(
            "Extreme days",
            [
                *_by_site(sites, lambda variants: extremes.extreme_blocks(variants[0])),
                extremes.class_counts(cells),
            ],
        ),
        Section("Data", [data.domain_plot(firsts), *_by_site(sites, _data)]),
        Section("Checks", check_blocks(cells)),
        Section("Variants in full", [v for own in sites.values() for v in _variants(own)]),
    ]
    where = ", ".join(sites) if len(sites) <= 3 else f"{len(sites)} sites"
    title = f"What drove the hot days? ({where})"
    return Page(title, _definition(firsts[0]), sections, _banner(results), footer)


def comparison_page(results: Results) -> Page:
    """Return the verdicts and the robustness section alone."""
    sites = read_sites(results)
    cells = [cell for variants in sites.values() for cell in variants]
    found = [
        *findings.failures(results.optional_table("failures")),
        *_overview([variants[0] for variants in sites.values()]),
        *_by_site(sites, robustness.verdict_findings),
        Section("Read with care", findings.cautions(sites)),
        Section("What the words mean", GLOSSARY),
    ]
    return Page(
        "Which conclusions are robust?",
        f"A comparison of {words.counted(len(cells), 'run')} at {listed(sites)}.",
        [Section("Findings", found), _robustness(sites, [robustness.runs_table(cells)])],
        _banner(results),
    )


def _banner(results: Results) -> str:
    notes = results.optional_table("notes")
    return words.SYNTHETIC if len(notes) and (notes["topic"] == "synthetic").any() else ""


def _definition(cell: CaseResults) -> str:
    about = cell.about
    networks = words.counted(about["members"], f"{about['architecture']} network")
    return (
        f"Days from {words.season(cell.months)} whose maximum temperature passed the "
        f"{words.ordinal(about['percentile'])} percentile of {about['reference_years']}. "
        f"The model is {networks}, tested on "
        f"{about['test_years']} and explained by {about['explainer']}."
    )


def _by_site(sites: Sites, blocks: Callable[[list[CaseResults]], Sequence[Block]]) -> list[Block]:
    """Return each site's blocks: under its name if there are several, and folded if many."""
    if len(sites) == 1:
        return list(blocks(*sites.values()))
    folded = len(sites) > MAX_OPEN_SITES
    return [Section(site, blocks(cells), folded) for site, cells in sites.items()]


def _overview(firsts: list[CaseResults]) -> list[Block]:
    if len(firsts) == 1:
        return []
    caption = "Each driver's share in the hot days that the model foresees, site by site."
    return [shares.side_by_side("sites", {cell.site: cell for cell in firsts}, caption)]


def _drivers(cell: CaseResults) -> list[Block]:
    warning: list[Block] = [findings.withheld(cell)] if cell.flaw else []
    if cell.shares("driver")["share"].isna().all():
        return warning
    return [*warning, *shares.share_blocks(cell), *explanation_blocks(cell)]


def _skill(cell: CaseResults) -> list[Block]:
    return [skill.skill_plot(cell), skill.skill_table(cell)]


def _robustness(sites: Sites, what_differs: Sequence[Block]) -> Section:
    cells = [cell for variants in sites.values() for cell in variants]
    blocks = [robustness.RULE, *what_differs, *_by_site(sites, robustness.robustness_blocks)]
    return Section("Robustness", blocks + [skill.skill_overview(cells)] * (len(cells) > 1))


def _data(cells: list[CaseResults]) -> list[Block]:
    return [*data.correlation_blocks(cells), *data.note_blocks(cells)]


def _variants(cells: list[CaseResults]) -> list[Section]:
    sections = []
    for cell in cells[1:]:
        blocks = [_definition(cell), *_drivers(cell), *_skill(cell)]
        if not extremes.same_extremes(cell, cells[0]):
            blocks += extremes.extreme_blocks(cell)
        sections.append(Section(f"{cell.site}: {cell.variant}", blocks, folded=True))
    return sections
