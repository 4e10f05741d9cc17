"""Holding every value that a model is given to a pandera schema made from its training data."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandera.xarray as pa
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.boxes import box_mean
from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.data.sites import at_site
from swelter.errors import DataError
from swelter.extension import Source
from swelter.retraining.limits import TrainingRange
from swelter.retraining.series import STORM_DAYS, STRETCH, Block, blocks_of, half_step

THAW_DAYS = 10
"""Melting snow can hold a temperature at 0 degC for so long, where that is an ordinary value."""
CELL_SHARE = 0.045
"""The share of a field's cells that must be stuck, or zero, on one day. A few may freeze over."""
WITHDRAWN_DAYS = 3
"""A provider may take back so many preliminary days."""
ALLOW = "where the training data, with room for any record, allow"
TRUST = "If they are right, add --trust-data (in Python, trust_data=True)."


class Fault(NamedTuple):
    """What one limit finds wrong with a block."""

    where: Array
    """A mask on ``(time, place)``. With one column, it may stand for all places."""
    describe: Callable[[int, int, str, str], str]
    """Gives a clause on the value at a row and a place, from its units and the place in words."""


Rule = Callable[[Block], Fault]


def screen(source: Source, need: DataRequest, limits: Iterable[TrainingRange]) -> None:
    """Read what a request gives, and refuse it if it is far beyond the training data's limits."""
    if (data := read_if_possible(source, need)) is not None:
        check_limits(data, need, limits)


def read_if_possible(source: Source, need: DataRequest) -> xr.Dataset | None:
    """Return what a request gives, or None: whatever needs it will say better what is missing."""
    try:
        return read_source(source, need.request, need.data, by_site=True)
    except DataError:
        return None


def limits_for(
    need: DataRequest, limits: Iterable[TrainingRange], sites: Collection[str] | None = None
) -> list[TrainingRange]:
    """Return the limits that bear on a request, at some of a table's sites or at all."""
    variables = need.request.variables
    return [
        each.at_sites(sites)
        for each in limits
        if each.data == need.data
        and (each.variable in variables if variables else "flat_issues" in each.by_place)
    ]


def check_limits(
    data: xr.Dataset,
    need: DataRequest,
    limits: Iterable[TrainingRange],
    season: Collection[int] = (),
) -> None:
    """Refuse the data that answered a request, if any value is far beyond the limits.

    In the months of any ``season``, they must also reach as far as the training data did.
    """
    origin = data.attrs["origin"]
    for stored in limits_for(need, limits):
        if stored.variable not in data:
            raise DataError(
                f"{origin} gives {', '.join(map(str, data))}, but the model was trained on "
                f"{stored.variable}.",
                "Give the same quantity, or run the study again.",
            )
        array, cells, known = _aligned(data, need, stored)
        if not array.size or (cells is not None and not cells.size):
            continue
        units, last_days = array.attrs["units"], np.array([np.nan])
        for block in blocks_of(array, cells):
            if len((block := block.in_months(known.months)).days):
                _validate(block, known, units, origin)
                last_days = np.fmax(last_days, block.last_days() if season else np.nan)
        if season and "last_day" in known.by_place and "lead" not in array.dims:
            _refuse_lost_days(last_days, known, need, season, origin)


def _validate(block: Block, limits: TrainingRange, units: str, origin: str) -> None:
    rules = dict(_rules(limits, units))
    # Each check gives one truth value: pandera takes minutes to list the cases of a large mask.
    checks = [pa.Check(partial(_passes, rule, block), name=name) for name, rule in rules.items()]
    schema = pa.DataArraySchema(dims=("time", "place"), nullable=True, checks=checks)
    try:
        schema.validate(xr.DataArray(block.values, dims=("time", "place")), inplace=True)
    except pa.errors.SchemaError as error:
        fault = _describe(rules[error.check.name](block), block, limits, units)
        raise DataError(
            f"{origin}: {limits.variable} looks corrupt on {fault}.",
            f"Check their units, or mark them as missing. {TRUST}",
        ) from None


def _passes(rule: Rule, block: Block, values: xr.DataArray) -> bool:
    """Apply a rule to the block that holds some values, which shares its statistics among rules."""
    return not rule(block).where.any()


def _rules(limits: TrainingRange, units: str) -> Iterator[tuple[str, Rule]]:
    """Yield a rule for each limit that was stored, the most telling first."""
    by_place, overall = limits.by_place, limits.overall
    if "flat_issues" in by_place:
        yield "flat_issues", partial(_flat_issue, by_place)
    if "same" in overall:
        yield "same everywhere", partial(_stuck_everywhere, overall["same"])
    if "zero" in by_place:
        yield "zero", partial(_zero, limits, units)
        yield "same", partial(_stuck, limits)
    if "zeros" in overall:
        yield "zeros", partial(_zeros_at_once, overall["zeros"])
    if "zero_alone" in by_place:
        yield "zero_alone", partial(_zero_alone, by_place["zero_alone"])
    for name, limit in by_place.items():
        match name.split("."):
            case ["low", days]:
                yield name, partial(_beyond, int(days), limit, by_place[f"high.{days}"])
            case ["wettest", days]:
                yield name, partial(_too_wet, int(days), limit)
            case ["driest"]:
                yield name, partial(_too_dry, limit)
            case ["calmest"]:
                yield name, partial(_too_calm, limit)
            case ["change"]:
                yield name, partial(_jump, limit, limits.spacing)


def _beyond(days: int, low: Array, high: Array, block: Block) -> Fault:
    means, season = block.means(days), block.half_months % len(low)
    subject = "it" if days == 1 else f"its mean over {days} days"
    subject = "an issue's mean over its leads" if block.leads and days > 1 else subject
    return Fault(
        (means < low[season]) | (means > high[season]),
        lambda row, place, units, at: (
            f"{subject} is {means[row, place]:.5g}{units}{at}, {ALLOW} "
            f"{low[season[row], place]:.4g} to {high[season[row], place]:.4g}"
        ),
    )


def _jump(most: Array, spacing: int, block: Block) -> Fault:
    change, days = block.changes()
    return Fault(
        abs(change) > most * np.round(days / spacing).clip(1),
        lambda row, place, units, at: (
            f"it jumps by {change[row, place]:+.4g} to {block.values[row, place]:.5g}{units}{at}, "
            f"{ALLOW} a change of {most[place]:.3g}"
        ),
    )


def _too_calm(least: Array, block: Block) -> Fault:
    variability = block.variability()
    return Fault(
        variability < least,
        lambda row, place, units, at: (
            f"its last {STRETCH} values{at} change by {variability[row, place]:.2g}{units} on "
            f"average, {ALLOW} no less than {least[place]:.2g}"
        ),
    )


def _too_wet(days: int, most: Array, block: Block) -> Fault:
    spells = block.wet_spells(days, most)
    return Fault(
        spells > most,
        lambda row, place, units, at: (
            f"{days} days bring {spells[:, place].max():.0f} mm{at} without their {STORM_DAYS} "
            f"wettest, {ALLOW} {most[place]:.0f} mm"
        ),
    )


def _too_dry(least: Array, block: Block) -> Fault:
    totals = 365 * block.means(365, 0.95)
    return Fault(
        totals < least,
        lambda row, place, units, at: (
            f"a year brings {totals[row, place]:.0f} mm{at}, {ALLOW} no less than "
            f"{least[place]:.0f} mm"
        ),
    )


def _zero(limits: TrainingRange, units: str, block: Block) -> Fault:
    runs = block.runs(block.zero)
    most = limits.by_place["zero"][runs.place]
    if units == "degC" and "low.1" in limits.by_place:
        at = block.half_months[runs.first] % len(limits.by_place["low.1"]), runs.place
        low, high = limits.by_place["low.1"][at], limits.by_place["high.1"][at]
        # The middle half of the limits is about the range that has been observed.
        most = np.where(abs(low + high) < (high - low) / 2, most.clip(THAW_DAYS), most)
    return _run_fault(runs.days_of(runs.length > most, block.values.shape), "zero")


def _stuck(limits: TrainingRange, block: Block) -> Fault:
    runs = block.stuck_runs()
    where = runs.days_of(runs.length > limits.by_place["same"][runs.place], block.values.shape)
    if "lat" in limits.by_place:
        where[where.mean(axis=1) < CELL_SHARE] = False
    return _run_fault(where, "the same")


def _stuck_everywhere(most: float, block: Block) -> Fault:
    runs = block.stuck_runs(everywhere=True)
    return _run_fault(runs.days_of(runs.length > most, (len(block.days), 1)), "the same")


def _run_fault(where: Array, what: str) -> Fault:
    def describe(row: int, place: int, units: str, at: str) -> str:
        days = np.r_[where[row:, place], False].argmin()
        return f"it is {what}{at} for {days} days, as if the feed were stuck"

    return Fault(where, describe)


def _zeros_at_once(most: float, block: Block) -> Fault:
    count = block.zero.sum(axis=1)
    many = (count > most) & (count >= CELL_SHARE * block.values.shape[1])
    return Fault(
        block.zero & many[:, None],
        lambda row, place, units, at: f"it is exactly zero in {count[row]} cells, such as{at}",
    )


def _zero_alone(most: Array, block: Block) -> Fault:
    runs = block.zero_alone_runs()
    return Fault(
        runs.days_of(runs.length > most[runs.place], block.values.shape),
        lambda row, place, units, at: f"it stays zero{at}, while most other cells do not",
    )


def _flat_issue(by_place: dict[str, Array], block: Block) -> Fault:
    allowed = np.where(block.zero, by_place["zero_issues"], by_place["flat_issues"])
    where = block.flat_issues() & (allowed == 0)
    if "lat" in by_place:
        where[where.mean(axis=1) < CELL_SHARE] = False
    return Fault(
        where,
        lambda row, place, units, at: (
            f"one issue has the same value at every lead{at}, as if the feed were stuck"
        ),
    )


def _describe(fault: Fault, block: Block, limits: TrainingRange, units: str) -> str:
    """Return the days of a fault, and a clause on the first of them."""
    rows = np.flatnonzero(fault.where.any(axis=1))
    dates, place = np.unique(block.days[rows]).astype("M8[D]"), int(fault.where[rows[0]].argmax())
    span = f"{len(dates)} days from {dates[0]} to {dates[-1]}" if dates[1:].size else dates[0]
    everywhere = fault.where.shape[1] < block.values.shape[1]
    at = " everywhere" if everywhere else _place_in_words(limits, place)
    return (
        f"{span}: {fault.describe(rows[0], place, '' if units == 'unknown' else f' {units}', at)}"
    )


def _place_in_words(limits: TrainingRange, place: int) -> str:
    if "lat" in limits.by_place:
        return f" at {limits.by_place['lat'][place]:g}, {limits.by_place['lon'][place]:g}"
    return f" at {limits.sites[place]}" if limits.sites else ""


def _refuse_lost_days(
    now: Array, limits: TrainingRange, need: DataRequest, season: Collection[int], origin: str
) -> None:
    before = limits.by_place["last_day"]
    if need.request.end:
        before = before.clip(max=np.datetime64(need.request.end, "D").astype(int))
    if not limits.sites:  # a cell may be masked in a later edition
        before, now = before.max(keepdims=True), np.fmax.reduce(now, keepdims=True)
    for place in np.flatnonzero(before > now):
        lost = np.arange(now[place] + 1, before[place] + 1).astype(int).astype("M8[D]")
        if np.isin(lost.astype("M8[M]").astype(int) % 12 + 1, list(season)).sum() <= WITHDRAWN_DAYS:
            continue
        at = _place_in_words(limits, int(place)) if limits.sites else ""
        ends, ended = (np.datetime64(int(days[place]), "D") for days in (now, before))
        raise DataError(
            f"{origin}: {limits.variable}{at} ends on {ends}, but reached {ended} when the "
            "champion was trained.",
            f"Restore the days that are lost. {TRUST}",
        )


def _aligned(
    data: xr.Dataset, need: DataRequest, limits: TrainingRange
) -> tuple[xr.DataArray, Array | None, TrainingRange]:
    """Return a variable, which of its cells have limits, and the limits of those in that order.

    A place that the data lack is passed over: the model says better what it misses.
    """
    array, nowhere = data[limits.variable], np.array([], int)
    if limits.box_mean and need.request.site:
        request = need.request.replace(variables=(limits.variable,))
        return box_mean(at_site(data, request)[limits.variable]), None, limits
    if "lat" in array.dims and "lat" in limits.by_place:
        return _at_cells(array, limits)
    if "site" in array.dims and limits.sites:
        columns = array.indexes["site"].astype(str).get_indexer(limits.sites)
        known = _at(limits, columns >= 0)
        return array.isel(site=columns[columns >= 0]), None, known
    if need.request.site_name in array.indexes.get("site", ()):
        array = array.sel(site=need.request.site_name)
    places = array.size // max(array.sizes["time"] * array.sizes.get("lead", 1), 1)
    is_one_series = places == 1 and all(a.shape[-1] == 1 for a in limits.by_place.values())
    return array, None if is_one_series else nowhere, limits


def _at_cells(
    field: xr.DataArray, limits: TrainingRange
) -> tuple[xr.DataArray, Array, TrainingRange]:
    positions, near = {}, np.ones(len(limits.by_place["lat"]), bool)
    for name in ("lat", "lon"):
        axis = field[name].to_numpy().astype(float)
        wanted, cell = np.unique(limits.by_place[name], return_inverse=True)
        distance = abs((axis - wanted[:, None] + 180) % 360 - 180)
        positions[name] = distance.argmin(axis=1)[cell]
        near &= (distance.min(axis=1) <= half_step(axis) / 2)[cell]
    if not near.any():
        return field, np.array([], int), limits
    rows, columns = positions["lat"][near], positions["lon"][near]
    box = field.isel(
        lat=slice(rows.min(), rows.max() + 1), lon=slice(columns.min(), columns.max() + 1)
    )
    cells = (rows - rows.min()) * box.sizes["lon"] + columns - columns.min()
    return box, cells, _at(limits, near)


def _at(limits: TrainingRange, present: Array) -> TrainingRange:
    """Return the limits of the places that are present. Those on all at once need them all."""
    if present.all():
        return limits
    overall = {key: value for key, value in limits.overall.items() if key != "same"}
    return dataclasses.replace(limits.at(np.flatnonzero(present)), overall=overall)
