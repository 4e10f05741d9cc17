"""A report's variants as one figure, one table and a few sentences, for every kind of study."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pandas as pd

from swelter.report.page import Block, Finding, Page, Section, Table
from swelter.report.plot import Plot
from swelter.sweep.curve import curve_plot
from swelter.sweep.estimates import BOUNDS, Estimates
from swelter.sweep.findings import (
    choice_finding,
    choices_at,
    first_estimate,
    left_out_findings,
    model_findings,
    range_sentence,
)

MAX_PANELS = 3
MAX_COLUMNS = 6
MAX_PLACES = 3
"""More places than this share one curve, of their mean."""


def with_variants(page: Page, estimates: Estimates, places: Sequence[str | None] = (None,)) -> Page:
    """Return a report with its variants added. Without any, it is the same report.

    Each answer gains its range over the variants. A sweep also says which choice matters, and its
    curve becomes the report's picture.

    Parameters
    ----------
    places
        The place of each of the page's first answers; None for the only place, or for the mean of
        all. With none at all, the range is an answer of its own.
    """
    if estimates.variants.empty or estimates.table.empty:
        return page
    answers = list(page.answers)
    for position, place in enumerate(places[: len(answers)]):
        headline = f"{answers[position].headline} {range_sentence(estimates, place)}".strip()
        answers[position] = dataclasses.replace(answers[position], headline=headline)
    shown = _places_shown(estimates)
    if not (places and answers):
        text = range_sentence(estimates, None)
        answers += [_at(estimates, None, Finding(text))] if text else []

    def said(findings: Callable[[Estimates, str | None], Iterable[Finding]]) -> list[Finding]:
        return [_at(estimates, p, each) for p in shown for each in findings(estimates, p)]

    choices = said(choice_finding)
    findings: list[Block] = [*choices[1:], *said(model_findings), *said(left_out_findings)]
    blocks: list[Block] = [variants_table(estimates, place) for place in shown]
    picture = page.picture
    swept = _places_swept(estimates)
    if curves := [curve(estimates, place) for place in shown if place in swept]:
        findings = [*([picture] if picture else []), *findings]
        picture, blocks = curves[0], [*curves[1:], *blocks]
    first, *rest = page.sections or [Section("Findings", [])]
    on_request = {
        f"{place}.sweep": partial(curve, estimates, place)
        for place in swept
        if place and place not in shown
    }
    return dataclasses.replace(
        page,
        answers=[*answers, *choices[:1]],
        picture=picture,
        sections=[
            dataclasses.replace(first, blocks=[*findings, *first.blocks]),
            Section("Variants side by side", blocks),
            *rest,
        ],
        on_request={**page.on_request, **on_request},
    )


def side_by_side(title: str, subtitle: str, estimates: Estimates) -> Page:
    """Return a page of nothing but some variants: the first one's numbers, the range, a figure."""
    if estimates.variants.empty:
        return Page(title, subtitle, [Section("Findings", [])])
    places = _places_shown(estimates)
    answers = [_at(estimates, place, first_estimate(estimates, place)) for place in places]
    page = Page(title, subtitle, [], answers=answers)
    if not estimates.factors:  # a sweep gets its curve anyway
        plots = [curve(estimates, place) for place in places]
        sections = [Section("Findings", plots[1:])]
        page = dataclasses.replace(page, sections=sections, picture=plots[0])
    return with_variants(page, estimates, places)


def curve(estimates: Estimates, place: str | None) -> Plot:
    """Return the specification curve of a sweep or, without one, that of the variants by name."""
    rows, factors = estimates.at(place), estimates.factors
    rows = rows[rows["role"] == "sweep"] if factors else rows
    choices = choices_at(estimates, place)
    present = [name for name in estimates.quantities if name in set(rows["quantity"])]
    names = [name for name in present if estimates.quantities[name].in_answer] or present
    names = list(dict.fromkeys([choices.quantity, *names] if choices else names))[:MAX_PANELS]
    quantities = {name: estimates.quantities[name] for name in names}
    shares: dict[str, float | None] = dict.fromkeys(factors or ["variant"])
    caption = f"Each column is a variant, in order of {quantities[names[0]].label}"
    has_intervals = rows["low"][rows["quantity"].isin(names)].notna().any()
    caption += ", with its intervals." if has_intervals else "."
    if choices and len(effects := choices.effects[choices.quantity]) > 1:
        shares = effects["share"].to_dict() | {f: None for f in factors if f not in effects.index}
        caption += " Below are its choices, and each factor's share of that quantity's variance."
    caption = _at(estimates, place, Finding(caption)).headline
    return curve_plot(f"{place}.sweep" if place else "sweep", rows, quantities, shares, caption)


def variants_table(estimates: Estimates, place: str | None) -> Table:
    """Return a row for each variant with results."""
    rows = estimates.at(place).drop_duplicates(["variant", "quantity"])
    variants = rows.drop_duplicates("variant").set_index("variant")
    table = pd.DataFrame(index=variants.index.rename("Variant"))
    for name, quantity in list(estimates.quantities.items())[:MAX_COLUMNS]:
        if len(numbers := rows[rows["quantity"] == name].set_index("variant")[BOUNDS]):
            label = quantity.label.removeprefix("the ")
            heading = label[:1].upper() + label[1:]
            heading += f" ({quantity.units})" if quantity.units else ""
            table[heading] = pd.Series(
                [quantity.with_interval(*row) for row in numbers.to_numpy()], numbers.index
            )
    if len(left_out := variants[~variants["counts"]]):
        table["Why no range counts it"] = left_out.apply(_why_left_out, axis="columns")
        table = table.fillna({"Why no range counts it": ""})
    caption = _at(estimates, place, Finding("Each variant's estimates, with their intervals."))
    return Table(table.reset_index(), caption.headline, prose=("Why no range counts it",))


def _why_left_out(variant: pd.Series) -> str:
    if variant["other_question"]:
        return f"another question ({variant['other_question']})"
    if not variant["reliable"]:
        return "too little skill"
    if variant["role"] == "control":
        return "a control"
    return "a climate model" if variant["climate_model"] else "observations"


def _places_swept(estimates: Estimates) -> list[str | None]:
    """Return the places where any combination has results, and then also None, for their mean."""
    variants, table = estimates.variants, estimates.table
    swept = table["variant"].isin(variants["variant"][variants["role"] == "sweep"])
    return [*table[estimates.place][swept].unique(), None] if swept.any() else []


def _places_shown(estimates: Estimates) -> list[str | None]:
    return [*estimates.places] if 1 < len(estimates.places) <= MAX_PLACES else [None]


def _at(estimates: Estimates, place: str | None, finding: Finding) -> Finding:
    """Put the place before a finding, if there are several."""
    if len(estimates.places) == 1:
        return finding
    where = place or f"Mean of the {estimates.place}s"
    return dataclasses.replace(finding, headline=f"{where}: {finding.headline}")
