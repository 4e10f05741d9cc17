"""What land proxies and explainers must return. A breach is blamed on the plugin by name."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandera.xarray as pa
import xarray as xr
from pandera.errors import SchemaError, SchemaErrors

from swelter.errors import PluginError
from swelter.extension import Explainer, LandProxy, Plugin
from swelter.extension.inputs import Attribution, Layout

Rules = dict[str, Callable[[xr.DataArray], bool]]

# Columns of the result tables, and the core's own inputs.
_RESERVED = {
    *("site", "variant", "date", "split", "tasmax", "tasmax_anomaly", "threshold", "extreme"),
    *("probability", "calibrated_probability", "logistic_probability", "persistence_probability"),
    *("explained", "anomaly", "circulation", "land", "forcing", "unexplained"),
    *("log_odds", "base_value", "co2", "year", "noise", "yesterday", "season"),
}


def is_input_name(name: str) -> bool:
    """Say whether a land proxy's feature or a user's driver may be called this."""
    return name not in _RESERVED and bool(re.fullmatch(r"[^\W\d]\w{0,59}", name))


def check_fitted(proxy: LandProxy, fitted: object) -> xr.Dataset:
    """Return what a land proxy fitted, if it is data that can be saved."""
    if not isinstance(fitted, xr.Dataset):
        raise _blame(proxy, f"fit returned a {type(fitted).__name__}, not a Dataset")
    return fitted


def check_features(proxy: LandProxy, features: object, cells: xr.Dataset) -> xr.Dataset:
    """Return a land proxy's features, if each is a daily series of numbers with its own name."""
    if not isinstance(features, xr.Dataset) or not features.data_vars:
        raise _blame(proxy, "transform must return a Dataset with at least one feature")
    rules: Rules = {
        "values must be numbers": lambda x: x.dtype.kind in "fi",
        "values must be finite or NaN": lambda x: not np.isinf(x).any(),
        "time must be that of the site data": lambda x: (
            "time" in x.coords and x.indexes["time"].equals(cells.indexes["time"])
        ),
    }
    for name, feature in features.data_vars.items():
        if not is_input_name(str(name)):
            raise _blame(proxy, f"a feature cannot be called '{name}'")
        _validate(proxy, feature, f"feature '{name}'", rules, dims=("time",))
    return features


def check_attribution(
    explainer: Explainer, result: object, days: int, layout: Layout
) -> Attribution:
    """Return an explainer's attribution, if it is finite, of the right shape and consistent."""
    if not isinstance(result, Attribution):
        raise _blame(explainer, f"explain returned a {type(result).__name__}, not an Attribution")
    pooled = np.shape(result.fields)[1:] == (1,)
    shapes = {
        "scalars": (days, len(layout.scalars)),
        "fields": (days, 1 if pooled else len(layout.fields)),
    } | ({} if result.maps is None else {"maps": (days, *layout.field_shape)})
    finite: Rules = {"values must be finite": lambda x: bool(np.isfinite(x).all())}
    for part, shape in shapes.items():
        _validate(explainer, xr.DataArray(getattr(result, part)), part, finite, shape=shape)
    if result.maps is not None:
        sums = result.maps.sum(axis=(2, 3))
        sums = sums.sum(axis=1, keepdims=True) if pooled else sums
        if not np.allclose(sums, result.fields, atol=1e-3 * max(abs(sums).max(initial=0), 1)):
            raise _blame(explainer, "its maps do not add up to its totals of the fields")
    return result


def _validate(plugin: Plugin, values: xr.DataArray, what: str, rules: Rules, **form: Any) -> None:
    checks = [pa.Check(rule, error=words) for words, rule in rules.items()]
    try:
        pa.DataArraySchema(**form, nullable=True, checks=checks).validate(values)
    except (SchemaError, SchemaErrors) as error:
        raise _blame(plugin, f"{what}: {str(error).splitlines()[0]}") from None


def _blame(plugin: Plugin, breach: str) -> PluginError:
    return PluginError(
        f"the {plugin.kind} '{plugin.name}' broke its contract: {breach}.",
        "Mend the plugin, or use another.",
    )
