"""Finding the installed plugins, and looking one up by kind and name."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar, cast

import pluggy

from swelter.errors import PluginError
from swelter.extension import (
    Architecture,
    Explainer,
    Forecaster,
    LandProxy,
    Plugin,
    Reducer,
    Source,
    hooks,
)
from swelter.options import did_you_mean

P = TypeVar("P", bound=Plugin)

HOOKS: dict[type[Plugin], str] = {
    Source: "swelter_sources",
    LandProxy: "swelter_land_proxies",
    Architecture: "swelter_architectures",
    Explainer: "swelter_explainers",
    Forecaster: "swelter_forecasters",
    Reducer: "swelter_reducers",
}


@dataclass(frozen=True)
class Installed:
    """A plugin, and the distribution that it comes from."""

    plugin: type[Plugin]
    package: str
    version: str


@dataclass(frozen=True)
class Disabled:
    """An entry point that could not be loaded, and why."""

    name: str
    package: str
    reason: str


class Catalogue:
    """The plugins behind some entry points: by default, all that are installed."""

    def __init__(self, points: Iterable[EntryPoint] | None = None) -> None:
        self.installed: list[Installed] = []
        self.disabled: list[Disabled] = []
        versions: dict[object, tuple[str, str]] = {None: ("unknown", "")}
        for point in entry_points(group=hooks.ENTRY_POINT_GROUP) if points is None else points:
            if point.dist and point.dist not in versions:  # metadata is slow to parse
                versions[point.dist] = (point.dist.name, point.dist.version)
            package, version = versions[point.dist]
            try:
                self.installed += [Installed(each, package, version) for each in _offered(point)]
            except (Exception, SystemExit) as error:  # a faulty plugin disables only itself
                reason = f"{type(error).__name__}: {error}"
                self.disabled.append(Disabled(point.name, package, reason))

    def find(self, protocol: type[P], name: str) -> type[P]:
        """Return the one plugin of a kind with this name."""
        return cast(type[P], self.entry(protocol.kind, name).plugin)

    def entry(self, kind: str | None, name: str) -> Installed:
        """Return the one plugin of a kind, or of any, with this name, and its package."""
        of_kind = [each for each in self.installed if kind in (None, each.plugin.kind)]
        named = [each for each in of_kind if each.plugin.name == name]
        if len(named) == 1:
            return named[0]
        if named:
            packages = " and ".join(each.package for each in named)
            raise PluginError(
                f"the {kind} '{name}' is offered by both {packages}. A name must stand for one "
                "method: uninstall one of them, or rename its plugin."
            )
        for broken in self.disabled:
            if broken.name == name:
                raise PluginError(
                    f"the plugin '{name}' of {broken.package} is disabled because it failed to "
                    f"load ({broken.reason}).",
                    f"Mend or reinstall {broken.package}.",
                )
        names = sorted(each.plugin.name for each in of_kind)
        nearest = did_you_mean(name, names)
        raise PluginError(
            f"no {kind or 'plugin'} called '{name}' is installed.{nearest}",
            f"Use one of {', '.join(names)}, or install the package that provides it.",
        )


def _offered(point: EntryPoint) -> list[type[Plugin]]:
    """Load one entry point and call its hooks."""
    manager = pluggy.PluginManager(hooks.ENTRY_POINT_GROUP)
    manager.add_hookspecs(hooks)
    manager.register(point.load())
    manager.check_pending()
    offered = []
    for protocol, hook in HOOKS.items():
        for plugin in (each for result in getattr(manager.hook, hook)() for each in result):
            if not (inspect.isclass(plugin) and issubclass(plugin, protocol)):
                raise TypeError(f"{hook} returned {plugin!r}, not a {protocol.__name__} subclass")
            if inspect.isabstract(plugin):
                missing = ", ".join(sorted(plugin.__abstractmethods__))
                raise TypeError(f"{plugin.__name__} does not define {missing}")
            if not isinstance(getattr(plugin, "name", None), str):
                raise TypeError(f"{plugin.__name__} has no `name`")
            offered.append(plugin)
    if not offered:
        raise TypeError(f"{point.value} offers no plugin: mark a hook with @hookimpl")
    return offered
