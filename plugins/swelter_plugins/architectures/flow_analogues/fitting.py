"""Set all the weights of one member from its training days."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from swelter.extension.inputs import Days, Floats, Inputs
from swelter.extension.loss import Labelled, Measured
from swelter_plugins.architectures.flow_analogues.evidence import (
    Array,
    Group,
    regress,
    regress_linear,
)
from swelter_plugins.architectures.flow_analogues.module import (
    ANALOGUES,
    MODES,
    AnalogueModel,
    likeness,
)
from swelter_plugins.architectures.flow_analogues.scales import (
    LOCAL,
    PLANETARY,
    STRETCH,
    SYNOPTIC,
    Basis,
    leading,
)

COMPONENTS = {LOCAL: 32, SYNOPTIC: 32, PLANETARY: 96}
"""The most principal components of one field at each scale."""
ALL_COMPONENTS = 1024
"""Shared out when there are many fields, since the time grows with the square of it."""
BLOCK_VALUES = 2**18

INTERCEPT_SPREAD, SCALAR_SPREAD, CIRCULATION_SPREAD = 10, 1, 3
"""Prior standard deviations, in log-odds."""
PATTERN_CONVICTION, CORRECTION_CONVICTION = 0.1, 2
"""Most fields add nothing at most scales, and may fade; the correction has helped at every site."""
LOG_ODDS_PER_SD = 3.5
"""How far the log-odds of an extreme day move with a standard deviation of the temperature."""


def fit(module: AnalogueModel, inputs: Inputs, train: Labelled) -> bool:
    """Set the weights that give the log-odds of an extreme day; say whether that was done."""
    days, first, repeats = np.unique(train.days, return_index=True, return_counts=True)
    weight = train.weight[first].astype(np.float64) * repeats
    # Kish's effective sample size: neither a class weight nor a year drawn twice adds evidence.
    weight *= weight.sum() / (weight @ weight)
    return _fit(module, inputs, days, lambda groups: regress(groups, train.extreme[first], weight))


def fit_degrees(module: AnalogueModel, inputs: Inputs, *known: Measured) -> bool:
    """Set the weights that give the anomaly. The evidence needs no days held out."""
    days, first = np.unique(np.concatenate([each.days for each in known]), return_index=True)
    # On the scale of log-odds the same priors serve.
    anomaly = LOG_ODDS_PER_SD * np.concatenate([each.anomaly for each in known])[first]

    def solve(groups: Sequence[Group]) -> list[Array]:
        return [each / LOG_ODDS_PER_SD for each in regress_linear(groups, anomaly)]

    return _fit(module, inputs, days, solve)


def _fit(
    module: AnalogueModel,
    inputs: Inputs,
    days: Days,
    solve: Callable[[Sequence[Group]], list[Array]],
) -> bool:
    """Draw the member's scales and analogues, and solve for the rest."""
    rng = np.random.default_rng(int(module.seed))
    stretch = STRETCH ** rng.uniform(-1, 1)
    with threadpool_limits(1):
        bases = [Basis.of(module.layout, s.times(stretch)) for s in COMPONENTS]
        scalars, projections = inputs.scalars[days], _project(inputs.fields, days, bases)
        if not all(np.isfinite(each).all() for each in (scalars, *projections)):
            return False  # the training loop names the day
        by_field = [field for scale in projections for field in scale.swapaxes(0, 1)]
        fields = len(module.layout.fields)
        most = np.repeat(list(COMPONENTS.values()), fields)
        most = np.ceil(most * min(ALL_COMPONENTS / most.sum(), 1)).astype(int)
        components = list(map(_components, by_field, most))
        scores = [field @ own for field, own in zip(by_field, components, strict=True)]

        local = np.hstack(scores[:fields])
        modes = _modes(local)
        states = local @ modes
        analogues = states[np.resize(rng.permutation(len(days)), ANALOGUES)]
        blends = _blends(analogues)
        alike = _likeness(states, analogues) @ blends

        intercept, slopes, effects, *amplitudes = solve(
            [
                Group(np.ones((len(days), 1)), INTERCEPT_SPREAD),
                Group(scalars, SCALAR_SPREAD),
                Group(alike, CIRCULATION_SPREAD, CORRECTION_CONVICTION),
                *(Group(each, CIRCULATION_SPREAD, PATTERN_CONVICTION) for each in scores),
            ]
        )
        pattern = np.zeros(module.layout.field_shape)
        for position, (own, amplitude) in enumerate(zip(components, amplitudes, strict=True)):
            scale, field = divmod(position, fields)
            pattern[field] += bases[scale].expand(own @ amplitude)
        by_map = block_diag(*components[:fields]) @ modes
        solution = {
            "pattern": pattern,
            "modes": bases[0].expand(by_map.T.reshape(MODES, fields, -1))[module.near],
            "analogues": analogues,
            "effects": blends @ effects,
            "scalars": slopes,
            "intercept": intercept[0],
        }
    weights = {name: torch.tensor(each) for name, each in solution.items()}
    module.load_state_dict(weights | {"seed": module.seed})
    return True


def _project(fields: Floats, days: Days, bases: list[Basis]) -> list[Floats]:
    """Return ``(day, field, map)`` for each basis, reading the fields once and never whole."""
    step = max(BLOCK_VALUES // fields[0].size, 1)
    blocks = (np.asarray(fields[days[at : at + step]]) for at in range(0, len(days), step))
    parts = [[basis.project(block) for basis in bases] for block in blocks]
    return [np.concatenate(own) for own in zip(*parts, strict=True)]


def _covariance(values: NDArray[np.floating]) -> Array:
    centred = values - values.mean(axis=0, dtype=np.float64)
    return centred.T @ centred / len(values)


def _components(projection: Floats, most: int) -> Array:
    """Return the directions ``(map, component)`` in which days differ, to a total variance of 1."""
    variances, directions = leading(_covariance(projection), most)
    return directions / np.sqrt(variances.sum())


def _modes(local: Array) -> Array:
    """Return the directions ``(component, mode)`` of the state, to a total variance of 1.

    They are half whitened. Unwhitened, all that would count in a likeness is the height of the
    ridge; whitened, noise would count as much as wind and thickness.
    """
    variances, directions = leading(_covariance(local), MODES)
    modes = directions / variances**0.25 / np.sqrt(np.sqrt(variances).sum())
    return np.pad(modes, ((0, 0), (0, MODES - len(variances))))


def _blends(analogues: Array) -> Array:
    """Return ``(analogue, blend)``, in which a ridge is a Gaussian process's prior (Nystrom)."""
    variances, directions = leading(_likeness(analogues, analogues), ANALOGUES)
    return directions / np.sqrt(variances)


def _likeness(states: Array, analogues: Array) -> Array:
    return likeness(torch.from_numpy(states), torch.from_numpy(analogues)).numpy()
