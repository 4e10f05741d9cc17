"""Kernels that bring days into lanes, rearrange them, or change each value by itself."""

from swelter.extension.inputs import Days, Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    LANES,
    QUARTER,
    TILES,
    fma,
    kernel,
    load,
    load_quarter,
    spread,
    step,
    store,
    transpose,
)

READ_ONLY = "Array(f4, 2, 'C', readonly=True)"
RUN = 1024
"""Values read from eight days before turning to the next eight: memory serves long runs best."""


@kernel(f"{READ_ONLY}, intp[::1], intp[::1], {TILES}")
def gather(source: Floats, days: Days, slots: Days, out: Floats) -> None:
    """Put column ``v`` of ``(day, value)`` at ``slots[v]`` of ``(group, slot, lane)``."""
    values = source.shape[1]
    whole = values - values % QUARTER
    for g in range(out.shape[0]):
        for start in range(0, whole, RUN):
            for lane in range(0, LANES, QUARTER):
                at = g * LANES + lane
                for v in range(start, min(start + RUN, whole), QUARTER):
                    columns = transpose(
                        (
                            load_quarter(source, (days[at], v)),
                            load_quarter(source, (days[at + 1], v)),
                            load_quarter(source, (days[at + 2], v)),
                            load_quarter(source, (days[at + 3], v)),
                            load_quarter(source, (days[at + 4], v)),
                            load_quarter(source, (days[at + 5], v)),
                            load_quarter(source, (days[at + 6], v)),
                            load_quarter(source, (days[at + 7], v)),
                        )
                    )
                    for i in range(QUARTER):
                        store(out, (g, slots[v + i], lane), columns[i])
        for v in range(whole, values):
            for lane in range(LANES):
                out[g, slots[v], lane] = source[days[g * LANES + lane], v]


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
