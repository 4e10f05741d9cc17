"""The key ``sweep``: its factors, and what their levels change."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from swelter.errors import StudyError
from swelter.extension import Source
from swelter.options import did_you_mean
from swelter.study.base import Study
from swelter.study.overlay import Slots, as_overlay, merge

CLIMATE, OBSERVED = "climate", "observed"
"""The factor whose levels are whole climates, and its level that leaves the study as written."""
FIXED_KEYS = frozenset({"name", "kind", "variants", "controls", "sweep"})
MAX_FACTORS = 20


@dataclass(frozen=True)
class Level:
    """One value of one factor."""

    factor: str
    label: str
    overlay: Mapping[str, Any]
    source: str | None = None
    """For a climate: the source that every block then reads."""


Factors = dict[str, list[Level]]


def read_factors(sweep: Any, slots: Slots, limit: int) -> Factors:
    """Return the levels of each factor. A climate of many runs is still one level here."""
    if not isinstance(sweep, dict):
        raise StudyError("expected `KEY: [values]` for each factor.", "Try {seed: [0, 1]}.")
    if len(sweep) > MAX_FACTORS:
        raise StudyError(f"{len(sweep)} factors; the limit is {MAX_FACTORS}.", "Split it.")
    factors = {}
    for key, values in sweep.items():
        if (block := key.partition(".")[0]) in FIXED_KEYS:
            raise StudyError(f"a sweep cannot change `{block}`.", "Remove that factor.")
        factors[key] = [
            _climate(label, value, slots)
            if key == CLIMATE
            else Level(key, label, as_overlay({key: value}, slots))
            for label, value in _labelled(key, values)
        ]
    return _within_limit(factors, limit)


def chooses_runs(factor: str) -> bool:
    """Say whether a factor goes through the runs of climate models."""
    return factor == CLIMATE or bool(re.fullmatch(r"data\.[^.]+\.model", factor))


def with_runs(factors: Factors, sources: Mapping[str, Source], limit: int) -> Factors:
    """Replace each climate that reads sources of many runs by a level for each run."""
    if CLIMATE not in factors:
        return factors
    return _within_limit(factors | {CLIMATE: _by_run(factors[CLIMATE], sources)}, limit)


def first_runs(factors: Factors, base: Study) -> list[Level]:
    """Return the levels that the base must take: it cannot read many runs as one record."""
    unchosen = {name for name in {n.data for n in base.needs()} if base.data[name].models()}
    firsts = (levels[0] for factor, levels in factors.items() if chooses_runs(factor))
    return [level for level in firsts if unchosen & set(level.overlay.get("data", ()))]


def with_levels(document: dict[str, Any], levels: Sequence[Level], slots: Slots) -> dict[str, Any]:
    """Return a study file's contents with some levels laid over them.

    A block is set before the keys inside it, and a climate last. The keys of a block that another
    level removes are skipped: with no land, its window is no choice.
    """
    removed: list[str] = []
    for level in sorted(levels, key=lambda each: (each.factor == CLIMATE, each.factor.count("."))):
        if any(level.factor.startswith(f"{block}.") for block in removed):
            continue
        if level.overlay == as_overlay({level.factor: None}):
            removed.append(level.factor)
        document = merge(document, dict(level.overlay), slots)
        if level.source:
            document = _reading(document, level.source) | {"data": document.get("data")}
    return document


def _within_limit(factors: Factors, limit: int) -> Factors:
    """Refuse more combinations than a limit, before any is made."""
    sizes = [len(levels) for levels in factors.values()]
    if (count := math.prod(sizes)) > limit:
        raise StudyError(
            f"{' x '.join(map(str, sizes))} levels make {count:,} variants; the limit is {limit}.",
            "Take out levels, or split the factors between two studies.",
        )
    return factors


def _labelled(key: str, values: Any) -> list[tuple[str, Any]]:
    if not (isinstance(values, list | dict) and values):
        raise StudyError(
            f"{key}: expected a list of values, not {values!r:.60}.",
            "Write [a, b], or {label: value} to name the levels.",
        )
    if isinstance(values, dict):
        if "use" in values:
            raise StudyError(
                f"{key}: the keys here are labels of levels, so none is `use`.",
                "Write a list of blocks, or {label: {use: NAME}}.",
            )
        labels, values = list(map(as_label, values)), list(values.values())
    else:
        # A plugin goes by its name alone, if that tells it from the others.
        names = [value.get("use") if isinstance(value, dict) else None for value in values]
        labels = [
            as_label(name if name and names.count(name) == 1 else value)
            for name, value in zip(names, values, strict=True)
        ]
    for label, uses in Counter(labels).items():
        if uses > 1:
            raise StudyError(f"{key}: the level {label} stands twice.", "Remove one.")
    return list(zip(labels, values, strict=True))


def as_label(value: Any) -> str:
    """Return a value as short text for a table's cell."""
    match value:
        case None | [] | "":
            return "none"
        case bool():
            return str(value).lower()
        case list():
            return "+".join(map(as_label, value))
        case dict():
            pairs = (as_label(v) if k == "use" else f"{k} {as_label(v)}" for k, v in value.items())
            return " ".join(pairs) or "unchanged"
    # A cell that begins so is a formula to a spreadsheet.
    return re.sub(r"^([=+@\s]|-(?![\d.]+$))+", "", str(value)) or "none"


def _climate(label: str, value: Any, slots: Slots) -> Level:
    if value in (None, OBSERVED):
        return Level(CLIMATE, label, {})
    if isinstance(value, str):
        return Level(CLIMATE, label, {}, source=value)
    if not isinstance(value, dict) or FIXED_KEYS & {key.partition(".")[0] for key in value}:
        raise StudyError(
            f"{CLIMATE}: {value!r:.60} is no climate.",
            f"Write `{OBSERVED}`, a source's name, or settings such as {{target.data: NAME}}.",
        )
    return Level(CLIMATE, label, as_overlay(value, slots))


def _by_run(climates: Sequence[Level], sources: Mapping[str, Source]) -> list[Level]:
    runs = [(climate, _runs_of(climate, sources)) for climate in climates]
    uses = Counter(run for _, holders in runs for run in holders)
    levels = []
    for climate, holders in runs:
        if not holders:
            levels.append(climate)
        for run, names in holders.items():
            chosen = {"data": {name: {"model": run} for name in names}}
            overlay = merge(dict(climate.overlay), chosen, keep_null=True)
            label = run if uses[run] == 1 else f"{climate.label} {run}"
            levels.append(Level(CLIMATE, as_label(label), overlay, climate.source))
    return levels


def _runs_of(climate: Level, sources: Mapping[str, Source]) -> dict[str, list[str]]:
    """Return each run of a climate, with the sources in which it is to be chosen."""
    if climate.source and climate.source not in sources:
        raise StudyError(
            f"{CLIMATE}: '{climate.source}' is not under `data`."
            f"{did_you_mean(climate.source, [OBSERVED, *sources])}",
            f"Use `{OBSERVED}` or one of: {', '.join(sources)}.",
        )
    changed = climate.overlay.get("data") or {}
    named = dict.fromkeys([climate.source] if climate.source else _source_names(climate.overlay))
    runs = {
        name: sources[name].models()
        for name in named
        if name in sources and "model" not in (changed.get(name) or {})
    }
    holders = [name for name in runs if runs[name]]
    return dict.fromkeys((run for name in holders for run in runs[name]), holders)


def _source_names(block: Any) -> Iterator[str]:
    if isinstance(block, Mapping) and isinstance(block.get("data"), str):
        yield block["data"]
    if isinstance(block, Mapping | list):
        for inner in block.values() if isinstance(block, Mapping) else block:
            yield from _source_names(inner)


def _reading(block: Any, source: str) -> Any:
    """Return settings in which every block that names a source names this one."""
    if isinstance(block, list):
        return [_reading(inner, source) for inner in block]
    if not isinstance(block, dict):
        return block
    return {
        key: source if key == "data" and isinstance(inner, str) else _reading(inner, source)
        for key, inner in block.items()
    }
