"""What the variants come to, in words: the range of an answer, and which choice matters."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from swelter.report.page import Finding, listed
from swelter.study.variants import BASE
from swelter.sweep.choices import factor_effects
from swelter.sweep.estimates import BOUNDS, Estimates, Quantity

MAX_NAMED = 8
MAX_RANGES = 4
INTERACTING = 0.25
"""With more of the variance than this left over, the finding says that the choices interact."""


class Choices(NamedTuple):
    """The effects of a sweep's factors, among the combinations that ask the base's question."""

    quantity: str
    """The quantity of the answer that a choice moves furthest."""
    effects: dict[str, pd.DataFrame]
    """By quantity, what `factor_effects` gives, the largest share first."""
    rows: pd.DataFrame
    """The combinations' estimates of `quantity`."""


def first_estimate(estimates: Estimates, place: str | None) -> Finding:
    """Return the numbers of the first variant that has any."""
    rows = estimates.at(place)
    variant = rows["variant"].iloc[0]
    rows = rows[rows["variant"] == variant].drop_duplicates("quantity").set_index("quantity")
    if not rows["reliable"].all():
        return Finding(f"In “{variant}”, the model has too little skill.", tone="failure")
    present = {name: each for name, each in estimates.quantities.items() if name in rows.index}
    shown = {name: each for name, each in present.items() if each.in_answer} or present
    numbers = [
        f"{quantity.label} is {quantity.with_interval(*rows.loc[name, BOUNDS], units=True)}"
        for name, quantity in shown.items()
    ]
    return Finding(f"In “{variant}”, {listed(numbers[:MAX_RANGES])}.")


def range_sentence(estimates: Estimates, place: str | None) -> str:
    """Return the range over the variants that count, or nothing if there is only one.

    It says where another variant's estimate lies outside the interval of the base.
    """
    rows = estimates.at(place).query("counts").drop_duplicates(["variant", "quantity"])
    ranges: list[str] = []
    beyond = []
    for name, quantity in estimates.quantities.items():
        of_quantity = rows[rows["quantity"] == name]
        if quantity.in_answer and len(of_quantity) > 1 and len(ranges) < MAX_RANGES:
            least, most = of_quantity["value"].agg(["min", "max"])
            verb = "" if ranges and " from " in ranges[-1] else " runs"
            ranges.append(f"{quantity.label}{verb} from {quantity.span(least, most)}")
            if quantity.text(least) == quantity.text(most):
                ranges[-1] = f"{quantity.label} stays at {quantity.with_units(most)}"
            if _outside(of_quantity, quantity):
                beyond.append(quantity.label)
    if not ranges:
        return ""
    sentence = f"Over {rows['variant'].nunique()} variants, {listed(ranges)}"
    if beyond:
        which = "" if len(beyond) == len(ranges) else f" for {listed(beyond)}"
        sentence += f": the method matters more than one variant's interval shows{which}"
    return f"{sentence}."


def _outside(rows: pd.DataFrame, quantity: Quantity) -> bool:
    """Say whether an estimate is outside the first one's interval, by as much as is printed."""
    low, high = rows[["low", "high"]].iloc[0]
    least, most = rows["value"].agg(["min", "max"])
    below = least < low and quantity.text(least) != quantity.text(low)
    return bool(below or (most > high and quantity.text(most) != quantity.text(high)))


def choices_at(estimates: Estimates, place: str | None) -> Choices | None:
    """Return the effects of the factors, if at least two combinations ask the base's question."""
    rows = estimates.at(place).query("role == 'sweep' and other_question == ''")
    factors = [name for name in estimates.factors if rows[name].nunique() > 1]
    effects = {
        name: table.sort_values("share", ascending=False, kind="stable")
        for name in estimates.quantities
        if len(of_quantity := rows[rows["quantity"] == name]) > 1
        and len(table := factor_effects(of_quantity, factors))
    }
    answers = [name for name in effects if estimates.quantities[name].in_answer]
    if not answers:
        return None
    units = estimates.quantities[answers[0]].units
    moves = {
        name: effects[name]["high"].iloc[0] - effects[name]["low"].iloc[0]
        for name in answers
        if estimates.quantities[name].units == units
    }
    leading = max(moves, key=moves.__getitem__)
    return Choices(leading, effects, rows[rows["quantity"] == leading])


def choice_finding(estimates: Estimates, place: str | None) -> Iterator[Finding]:
    """Yield which of a sweep's factors moves the answer most. The headline names no other."""
    if not (choices := choices_at(estimates, place)):
        return
    quantity, effects = estimates.quantities[choices.quantity], choices.effects[choices.quantity]
    factor, top, count = effects.index[0], effects.iloc[0], len(choices.rows)
    if choices.rows["value"].nunique() == 1:
        headline = f"The answer is exactly the same at every level of {listed(effects.index)}."
        yield Finding(headline, _largest_shares(estimates, choices))
        return
    low, high = (
        f"{quantity.with_units(top[e])} with “{top[f'{e}_level']}”" for e in ("low", "high")
    )
    headline = (
        f"The choice that matters most is {factor}: it explains {top['share']:.0%} of the variance "
        f"of {quantity.label}, which averages {low} and {high}."
    )
    if len(effects) == 1:
        headline = f"The choice of {factor} matters most to {quantity.label}: {low}, and {high}."
    detail = [f"That is over {count} combinations."]
    half_width = (choices.rows["high"] - choices.rows["low"]).median() / 2
    if top["high"] - top["low"] < half_width and not _outside(choices.rows, quantity):
        headline += " That is within the intervals."
    in_answer = [t for name, t in choices.effects.items() if estimates.quantities[name].in_answer]
    varied = [name for name in effects.index if choices.rows[name].nunique() > 1]
    if idle := [name for name in varied if not any(table["share"][name] for table in in_answer)]:
        detail.append(f"The answer is exactly the same at every level of {listed(idle)}.")
    if len(effects) > 1:
        shares = listed(f"{name} {share:.0%}" for name, share in effects["share"].iloc[1:].items())
        detail.append(f"The other factors explain: {shares}.")
    if (rest := 1 - effects["share"].sum()) > INTERACTING:
        detail.append(f"No factor explains {rest:.0%} by itself: the choices interact.")
    detail.append(_largest_shares(estimates, choices))
    if weak := int((~choices.rows["reliable"]).sum()):
        detail.append(f"In {weak} of the combinations the model has too little skill.")
    yield Finding(headline, " ".join(filter(None, detail)))


def _largest_shares(estimates: Estimates, choices: Choices) -> str:
    """Return a sentence on the factor that matters most to each of the other quantities."""
    others = [
        f"{table.index[0]} for {estimates.quantities[name].label} ({table['share'].iloc[0]:.0%})"
        for name, table in choices.effects.items()
        if name != choices.quantity and table["share"].iloc[0] > 0
    ]
    return f"The largest share goes to {listed(others[:MAX_NAMED])}." if others else ""


def model_findings(estimates: Estimates, place: str | None) -> Iterator[Finding]:
    """Yield, for each quantity of the answer, the climate models in order beside the base."""
    rows = estimates.at(place).query("other_question == '' and reliable")
    models = rows[rows["climate_model"] != ""].drop_duplicates(["variant", "quantity"])
    observed = rows[(rows["role"] == BASE) & (rows["climate_model"] == "")].set_index("quantity")
    for name, quantity in estimates.quantities.items():
        of_quantity = models[models["quantity"] == name]
        if not quantity.in_answer or of_quantity.empty:
            continue
        means = of_quantity.groupby("climate_model")["value"].mean().sort_values()
        named = [f"{quantity.text(value)} ({model})" for model, value in means.items()]
        headline = f"In the climate model, {quantity.label} is {named[0]}"
        if len(means) > 1:
            headline = (
                f"In {len(means)} climate-model runs, {quantity.label} runs from {named[0]} to "
                f"{named[-1]}"
            )
        if name in observed.index:
            headline += f", against {quantity.with_units(observed['value'][name])} observed"
        yield Finding(f"{headline}.", f"In order: {listed(named)}." if len(means) > 2 else "")


def left_out_findings(estimates: Estimates, place: str | None) -> Iterator[Finding]:
    """Yield the variants that count in no range: with another question, or too little skill."""
    variants = estimates.at(place).drop_duplicates("variant")
    if len(others := variants[variants["other_question"] != ""]):
        verb = "asks" if len(others) == 1 else "ask"
        yield Finding(
            f"{_named(others['variant'])} {verb} another question, and no range or verdict "
            f"counts {'it' if len(others) == 1 else 'them'}.",
            f"{'; or '.join(others['other_question'].unique()[:MAX_NAMED])}.",
        )
    if len(weak := variants[~variants["reliable"] & (variants["other_question"] == "")]):
        yield Finding(f"For too little skill, no range counts {_named(weak['variant'])}.")


def _named(variants: pd.Series) -> str:
    if len(variants) > MAX_NAMED:
        return f"{len(variants)} variants"
    return listed(f"“{name}”" for name in variants)
