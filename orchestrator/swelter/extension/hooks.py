"""One registration hook for each kind of plugin. Each returns a list of plugin classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from swelter.extension.explainer import Explainer
    from swelter.extension.forecaster import Forecaster
    from swelter.extension.land import LandProxy
    from swelter.extension.networks.architecture import Architecture
    from swelter.extension.reducer import Reducer
    from swelter.extension.source import Source

ENTRY_POINT_GROUP = "swelter"
hookspec = pluggy.HookspecMarker(ENTRY_POINT_GROUP)
hookimpl = pluggy.HookimplMarker(ENTRY_POINT_GROUP)


@hookspec
def swelter_sources() -> Sequence[type[Source]]:
    """Return the sources that this module offers."""
    return []


@hookspec
def swelter_land_proxies() -> Sequence[type[LandProxy]]:
    """Return the land proxies that this module offers."""
    return []


@hookspec
def swelter_architectures() -> Sequence[type[Architecture]]:
    """Return the architectures that this module offers."""
    return []


@hookspec
def swelter_explainers() -> Sequence[type[Explainer]]:
    """Return the explainers that this module offers."""
    return []


@hookspec
def swelter_forecasters() -> Sequence[type[Forecaster]]:
    """Return the forecasters that this module offers."""
    return []


@hookspec
def swelter_reducers() -> Sequence[type[Reducer]]:
    """Return the reducers that this module offers."""
    return []
