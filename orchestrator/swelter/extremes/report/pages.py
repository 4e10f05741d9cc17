"""The order of an extremes report, its tables and its captions."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version

import pandas as pd

from swelter.extremes import wording
from swelter.extremes.fit import MAX_LOWER_BOUND, Estimate, EventNumbers
from swelter.extremes.report import figures
from swelter.extremes.report.findings import CaseResults, cases_of, first_at_each_site
from swelter.report.page import Block, Finding, Page, Section, Table, listed, number
from swelter.report.plot import Plot
from swelter.results import Results

SYNTHETIC = (
    "These data are synthetic. The climate was made up, with a warming planted in it, to show that "
    "the method finds it. Nothing here describes a real place."
)
GLOSSARY = (
    "A 1-in-20-year event has a chance of 1 in 20 of being reached in a year with the event's "
    "climate; 20 years is its return period. The probability ratio says how many times as likely "
    "it is there as in the cooler climate. The change in intensity says how much warmer it is than "
    "an event that was equally rare in the cooler climate.",
    "The yearly extremes follow a generalised extreme value distribution that shifts with the "
    "global mean temperature. Such a distribution often has a ceiling. An event above the cooler "
    "climate's has an infinite ratio, but real heatwaves have broken fitted ceilings: quote the "
    f"lower bound, which is never given as more than {MAX_LOWER_BOUND:,}.",
    "Whatever has changed in step with the global mean counts as warming here, cleaner air, "
    "irrigation or a growing city too. Other datasets and climate models, added as variants, test "
    "that. The intervals resample the years, and hold 95%.",
)


def report_page(results: Results) -> Page:
    """Return the whole report of a study."""
    cases = cases_of(results)
    leading, several = first_at_each_site(cases), len({case.site for case in cases}) > 1
    failed = [
        Finding(f"{row.site} ({row.variant}) has no results.", row.error, "failure")
        for row in results.optional_table("failures").itertuples()
    ]
    cautions = [
        Finding(f"{case.site}: {note}" if several else note, tone="caution")
        for case in leading
        for note in case.cautions()
    ]
    opening: list[Block] = [
        *(case.headline() for case in leading),
        *failed,
        *cautions,
        _numbers_table(cases),
        Section("What the words mean", GLOSSARY, folded=True),
    ]
    sites = [
        Section(
            first.site, [*_details(first), *_variants([c for c in cases if c.site == first.site])]
        )
        for first in leading
    ]
    first, names = cases[0], [case.site for case in leading]
    sources = [source["use"] for case in cases for source in case.study["data"].values()]
    return Page(
        f"How rare was this {'heat' if first.tail == 'hot' else 'cold'}?",
        f"The {first.extreme} of each year{_bracketed(first.season)}, set against "
        f"the global mean, in {listed(names) if len(names) <= 6 else f'{len(names)} places'}.",
        [Section("Findings", opening), *sites],
        SYNTHETIC if "synthetic" in sources else "",
        f"Written by swelter {version('swelter')} from the result files beside this page.",
    )


def _columns(numbers: EventNumbers, unit: str) -> dict[str, str]:
    return {
        "Return period (years)": wording.with_interval(numbers.return_period, ratio=True),
        "Probability ratio": wording.with_interval(numbers.probability_ratio, ratio=True),
        f"Change in intensity{unit}": wording.with_interval(numbers.intensity_change, ratio=False),
    }


def numbers_rows(cases: Sequence[CaseResults]) -> pd.DataFrame:
    """Return the event and its three numbers as text, for each case and each synthesis."""
    units = {case.unit for case in cases}
    unit = _bracketed(units.pop() if len(units) == 1 else "")
    shown = [(case, case.variant, case.numbers) for case in cases]
    shown += [(c, f"synthesis with {c.variant}", c.combined) for c in cases if len(c.synthesis)]
    order = {case.site: place for place, case in enumerate(first_at_each_site(cases))}
    rows = [
        {
            "Site": case.site,
            "Variant": label,
            "Year": case.fit.event,
            "Event": wording.degrees(numbers.magnitude.value, case.fit.units),
            **_columns(numbers, unit),
        }
        for case, label, numbers in sorted(shown, key=lambda row: order[row[0].site])
    ]
    return pd.DataFrame(rows)


def _numbers_table(cases: Sequence[CaseResults]) -> Table:
    caption = "The event in each variant, against the cooler climate, with 95% intervals."
    return Table(numbers_rows(cases), caption, labels=2)


def _bracketed(unit: str) -> str:
    return f" ({unit})" if unit else ""


def _details(case: CaseResults) -> Iterator[Block]:
    fit, years, unit = case.fit, case.table("years"), _bracketed(case.unit)
    name, label = f"{case.site}.{case.variant}", f"{case.extreme.capitalize()}{unit}"
    shift, cooler = case.numbers.intensity_change.value, f"{wording.degrees(fit.change)} cooler"
    yield Plot(
        f"{name}.return_levels",
        partial(
            figures.draw_return_levels,
            levels=case.table("return_levels"),
            years=years,
            magnitude=case.numbers.magnitude.value,
            climates={"event": f"the climate of {fit.event}", "cooler": f"a world {cooler}"},
            shift=shift,
            label=label,
        ),
        "How rare each level is in the two climates, with 95% intervals. The dots are the years, "
        "moved into each climate along the fitted slope. Where the event's line crosses a curve is "
        "its return period there, and the height between the curves is the change in intensity.",
        height=3,
    )
    held = " Further covariates are held at the event's values." if case.study["covariates"] else ""
    event = None if pd.notna(fit.observed_in) else fit.event
    yield Plot(
        f"{name}.series",
        partial(figures.draw_series, years=years, line=_line(case), event=event, label=label),
        f"Each year's extreme, and the fitted levels, which move with the global mean.{held}",
    )
    yield _warmer_table(case)
    yield Plot(
        f"{name}.fit",
        partial(figures.draw_fit, years=years, unit=unit),
        f"A check of the fit: the years, moved into the climate of {fit.event} and ranked, against "
        "what the distribution expects. They should mostly lie in the grey 95% range. Of records "
        f"drawn from this distribution, {fit.p_distribution:.0%} fit it worse (Anderson-Darling); "
        "under 5% would be a poor fit.",
        width=3.6,
    )
    yield _parameters_table(case)


def _line(case: CaseResults) -> pd.DataFrame:
    """Return the levels of 2 and 20 years at the record's lowest and highest global mean."""
    levels = case.table("return_levels").query("climate == 'event'").set_index("period")["value"]
    gmst = case.table("years")["gmst"].agg(["min", "max"]).to_numpy()
    moved = (gmst - case.fit.gmst) * case.numbers.intensity_change.value / case.fit.change
    return pd.DataFrame({"gmst": gmst, 2: levels[2.0] + moved, 20: levels[20.0] + moved})


def _warmer_table(case: CaseResults) -> Table:
    magnitude, rows = case.table("extremes").query("quantity == 'magnitude'"), []
    for world, table in case.table("warmer").groupby("warming"):
        numbers = EventNumbers.from_table(pd.concat([magnitude, table]))
        rows.append({"World": f"+{world:g} °C"} | _columns(numbers, _bracketed(case.unit)))
    caption = (
        f"The same event in worlds so much above the cooler climate, against {case.fit.event} "
        f"at +{case.fit.change:.2f} °C. These extend the record's straight line, and are no "
        "projection by a climate model."
    )
    return Table(pd.DataFrame(rows), caption)


def _parameters_table(case: CaseResults) -> Table:
    table = case.table("parameters")
    rows = pd.DataFrame(
        {
            "Parameter": table["parameter"].str.replace(r"^slope_", "slope on ", regex=True),
            "Value": table["value"].map(number),
            "Low": table["low"].map(number),
            "High": table["high"].map(number),
        }
    )
    caption = (
        f"The distribution in the climate of {case.fit.event}, with 95% intervals. "
        f"{case.fit.failed_resamples} of {case.study['resamples']:,} resamples failed."
    )
    return Table(rows, caption)


def _variants(cases: Sequence[CaseResults]) -> Iterator[Block]:
    """Yield the comparison of one site's variants, and then each further variant, folded."""
    if len(cases) < 2:
        return
    rows = [
        (
            c.variant,
            "models" if c.fit.model else "observations",
            False,
            c.numbers.intensity_change,
            c.numbers.probability_ratio,
        )
        for c in cases
    ]
    combined = []
    for case in (case for case in cases if len(case.synthesis)):
        groups = list(case.table("synthesis").groupby("evidence", sort=False))
        for evidence, table in groups if len(groups) > 2 else groups[:1]:
            ratio, shift = (Estimate(*row) for row in table[list(Estimate._fields)].to_numpy())
            label = f"synthesis of {evidence}"
            if case is not cases[0]:
                label += f" like {case.variant}"
            rows.append((label, evidence, True, shift, ratio))
            combined.append(
                {
                    "Evidence": label,
                    "Variants": table["variants"].iloc[0],
                    "Probability ratio": wording.with_interval(ratio, ratio=True),
                    "Change in intensity": wording.with_interval(shift, ratio=False),
                }
            )
    units = {case.unit for case in cases}
    blocks: list[Block] = [
        Plot(
            f"{cases[0].site}.variants",
            partial(
                figures.draw_evidence,
                rows=rows,
                unit=_bracketed(units.pop() if len(units) == 1 else ""),
            ),
            "What warming did by each variant, with 95% intervals: observations in blue, climate "
            "models in red. An arrow stands for a value or a bound beyond the axis. Only variants "
            "that read the same event from different sources are combined.",
            height=0.9 + 0.24 * len(rows),
        )
    ]
    if combined:
        caption = (
            "The synthesis. Where a variant's ratio is infinite there is no mean, and the interval "
            "spans those of all."
        )
        blocks.append(Table(pd.DataFrame(combined), caption, prose=("Variants",)))
    for case in cases[1:]:
        notes = [Finding(note, tone="caution") for note in case.cautions()]
        blocks.append(
            Section(case.variant, [case.headline(), *notes, *_details(case)], folded=True)
        )
    yield Section("Variants", blocks)
