"""Kernels that rearrange values, or change each by itself."""

from swelter.extension.inputs import Days, Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    LANES,
    TILES,
    fma,
    kernel,
    load,
    spread,
    step,
    store,
)

SLOTS_AT_ONCE = 128


@kernel(f"Array(f4, 2, 'A', readonly=True), intp[::1], {TILES}")
def gather(source: Floats, days: Days, out: Floats) -> None:
    """Bring some of ``(day, value)`` into ``(group, value, lane)``; spare lanes repeat the last."""
    for at in range(out.shape[0] * LANES):
        (g, lane), day = divmod(at, LANES), days[min(at, len(days) - 1)]
        for v in range(out.shape[1]):
            out[g, v, lane] = source[day, v]


@kernel("f4[:, ::1], intp[::1], f4[:, ::1]")
def add_by_day(source: Floats, slots: Days, out: Floats) -> None:
    """Add some slots of ``(slot, lane)`` to ``(day, value)``, a cache's worth at a time."""
    for first in range(0, len(slots), SLOTS_AT_ONCE):
        for day in range(len(out)):
            for v in range(first, min(first + SLOTS_AT_ONCE, len(slots))):
                out[day, v] += source[slots[v], day]


@kernel(f"{TILES}, intp[::1], {TILES}, intp[::1]")
def move(source: Floats, sources: Days, target: Floats, targets: Days) -> None:
    """Copy some slots of ``(group, slot, lane)`` to others."""
    for g in range(source.shape[0]):
        for i in range(sources.shape[0]):
            store(target, (g, targets[i]), load(source, (g, sources[i])))


@kernel(f"{TILES}, {TILES}")
def gate(by: Floats, values: Floats) -> None:
    """Zero the values where ``by`` is not positive: ReLU, forwards and backwards."""
    for t in range(values.shape[0]):
        for c in range(values.shape[1]):
            store(values, (t, c), load(values, (t, c)) * step(load(by, (t, c))))


@kernel(f"f4[:, ::1], f4[:, ::1], f4[:, ::1], {TILES}")
def interpolate(starts: Floats, ends: Floats, fractions: Floats, out: Floats) -> None:
    """Go ``(draw, lane)`` of the way from ``(draw, slot)`` to ``(slot, lane)``."""
    for g in range(starts.shape[0]):
        fraction = load(fractions, (g,))
        for slot in range(starts.shape[1]):
            start = spread(starts, (g, slot))
            store(out, (g, slot), fma(load(ends, (slot,)) - start, fraction, start))
