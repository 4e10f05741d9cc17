"""The columns that describe a day's flow round a place. The model is linear in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from swelter.attribution.analogues.evidence import Array, Group
from swelter.attribution.analogues.scales import LOCAL, PLANETARY, SYNOPTIC, Basis, leading
from swelter.extension.inputs import Days, Floats, Layout

MODES = 24
ANALOGUES = 256
COMPONENTS = {LOCAL: 32, SYNOPTIC: 32, PLANETARY: 96}
"""The most principal components of one field at each scale."""
ALL_COMPONENTS = 1024
"""Shared out when there are many fields, since the time grows with the square of it."""
BLOCK_VALUES = 2**18
STATE = {"modes": "modes", "analogues": "analogues", "nystrom_basis": "blends"}
"""The name under which each of these attributes is stored."""

INTERCEPT_SPREAD, SCALAR_SPREAD, CIRCULATION_SPREAD = 10, 1, 3
"""Prior standard deviations, in log-odds."""
PATTERN_PRIOR_WEIGHT, CORRECTION_PRIOR_WEIGHT = 0.1, 2
"""See `Group`. Most fields add nothing at most scales, so their prior variance may shrink to
zero. The analogues' correction has helped at every site."""
LOG_ODDS_PER_SD = 3.5
"""How far the log-odds of an extreme day move with a standard deviation of the temperature. On
that scale the same priors serve for degrees."""


class NotFiniteError(ValueError):
    """The fields of a day that a design was to be drawn from are missing."""


@dataclass(frozen=True)
class Design:
    """Principal components of each field at three scales, and analogues of the local state."""

    bases: list[Basis]
    """One for each scale."""
    components: list[Array]
    """``(map, component)`` for each field at the first scale, then at the second, and so on."""
    modes: Array
    """``(component, mode)``: from the first scale's components of all fields to the state."""
    analogues: Array
    """``(analogue, mode)``: the states of some days."""
    nystrom_basis: Array
    """``(analogue, feature)``: from the kernel's values to the columns of the regression."""

    @classmethod
    def draw(
        cls,
        layout: Layout,
        fields: Floats,
        days: Days,
        random: np.random.Generator,
        stretch: float = 1,
    ) -> tuple["Design", list[Array]]:
        """Return the design that suits some days' fields, and their `scores`."""
        bases = [Basis.of(layout, scale.times(stretch)) for scale in COMPONENTS]
        by_field = _project(fields, days, bases)
        if not all(np.isfinite(each).all() for each in by_field):
            raise NotFiniteError
        limit = np.repeat(list(COMPONENTS.values()), len(layout.fields))
        limit = np.ceil(limit * min(ALL_COMPONENTS / limit.sum(), 1)).astype(int)
        components = list(map(_components, by_field, limit))
        scores = [field @ axes for field, axes in zip(by_field, components, strict=True)]
        local = np.hstack(scores[: len(layout.fields)])
        modes = state_modes(local)
        analogues = local[np.resize(random.permutation(len(days)), ANALOGUES)] @ modes
        return cls(bases, components, modes, analogues, nystrom_basis_of(analogues)), scores

    @property
    def fields(self) -> int:
        """How many fields there are."""
        return len(self.components) // len(self.bases)

    def scores(self, fields: Floats, days: Days) -> list[Array]:
        """Return ``(day, component)`` for each item of `components`."""
        by_field = _project(fields, days, self.bases)
        return [field @ axes for field, axes in zip(by_field, self.components, strict=True)]

    def states(self, scores: list[Array]) -> Array:
        """Return ``(day, mode)``."""
        return np.hstack(scores[: self.fields]) @ self.modes

    def groups(self, scores: list[Array]) -> list[Group]:
        """Return the columns with their priors: the Nystrom features, then all the scores."""
        features = rbf_kernel(self.states(scores), self.analogues) @ self.nystrom_basis
        return [
            Group(features, CIRCULATION_SPREAD, CORRECTION_PRIOR_WEIGHT),
            *(Group(each, CIRCULATION_SPREAD, PATTERN_PRIOR_WEIGHT) for each in scores),
        ]

    def pattern(self, amplitudes: list[Array]) -> Array:
        """Turn the coefficients of the scores into weights ``(field, lat, lon)``."""
        pairs = enumerate(zip(self.components, amplitudes, strict=True))
        maps = np.array([self.bases[at // self.fields].expand(a @ b) for at, (a, b) in pairs])
        return maps.reshape(len(self.bases), self.fields, *maps.shape[1:]).sum(axis=0)

    def mode_maps(self) -> NDArray[np.floating]:
        """Return ``(mode, field, lat, lon)``, on which a day's projection is its state."""
        by_map = block_diag(*self.components[: self.fields]) @ self.modes
        return self.bases[0].expand(by_map.T.reshape(MODES, self.fields, -1))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return its arrays by name, in single precision."""
        arrays: dict[str, np.ndarray] = {key: getattr(self, name) for name, key in STATE.items()}
        arrays |= {f"components.{number}": each for number, each in enumerate(self.components)}
        for number, basis in enumerate(self.bases):
            arrays |= {f"lat.{number}": basis.lat, f"lon.{number}": basis.lon}
        return {name: np.ascontiguousarray(each, np.float32) for name, each in arrays.items()}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Design":
        """Rebuild a design from its `arrays`."""
        count = sum(name.startswith("components.") for name in arrays)
        return cls(
            [Basis(arrays[f"lat.{n}"], arrays[f"lon.{n}"]) for n in range(len(COMPONENTS))],
            [arrays[f"components.{n}"].astype(float) for n in range(count)],
            *(arrays[key].astype(float) for key in STATE.values()),
        )


def scalar_groups(scalars: NDArray[np.floating]) -> list[Group]:
    """Return the columns of the intercept and of standardised ``(day, scalar)``, with priors."""
    return [Group(np.ones((len(scalars), 1)), INTERCEPT_SPREAD), Group(scalars, SCALAR_SPREAD)]


def rbf_kernel(states: NDArray[np.floating], analogues: NDArray[np.floating]) -> np.ndarray:
    """Return exp(-distance**2 / 2) as ``(..., analogue)``."""
    exponent = states @ analogues.T
    exponent -= np.vecdot(analogues, analogues) / 2
    exponent -= np.vecdot(states, states)[..., None] / 2
    return np.exp(exponent, out=exponent)


def _project(fields: Floats, days: Days, bases: list[Basis]) -> list[Floats]:
    """Return ``(day, map)`` for each basis and field, reading the fields once and never whole."""
    step = max(BLOCK_VALUES // fields[0].size, 1)
    blocks = (np.asarray(fields[days[at : at + step]]) for at in range(0, len(days), step))
    parts = [[basis.project(block) for basis in bases] for block in blocks]
    scales = (np.concatenate(scale) for scale in zip(*parts, strict=True))
    return [field for scale in scales for field in scale.swapaxes(0, 1)]


def _covariance(values: NDArray[np.floating]) -> Array:
    centred = values - values.mean(axis=0, dtype=np.float64)
    return centred.T @ centred / len(values)


def _components(projection: Floats, limit: int) -> Array:
    """Return the directions ``(map, component)`` in which days differ, to a total variance of 1."""
    variances, directions = leading(_covariance(projection), limit)
    return directions / np.sqrt(variances.sum())


def state_modes(local: Array, count: int = MODES) -> Array:
    """Return the directions ``(component, mode)`` of the state, to a total variance of 1.

    They are half whitened. Unwhitened, the kernel would respond only to the height of the
    ridge; whitened, noise would count as much as wind and thickness.
    """
    variances, directions = leading(_covariance(local), count)
    modes = directions / variances**0.25 / np.sqrt(np.sqrt(variances).sum())
    return np.pad(modes, ((0, 0), (0, count - len(variances))))


def nystrom_basis_of(analogues: Array) -> Array:
    """Return ``(analogue, feature)``, on which a ridge penalty is a Gaussian process's prior."""
    variances, directions = leading(rbf_kernel(analogues, analogues), ANALOGUES)
    return directions / np.sqrt(variances)
