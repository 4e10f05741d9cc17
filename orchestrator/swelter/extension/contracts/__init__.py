"""The checks that every plugin should pass, and that the built-in ones do.

In a plugin's tests: ``check_plugin(MyPlugin(option=...))``.
"""

import pkgutil

from swelter.errors import PluginError, SwelterError
from swelter.extension import Plugin
from swelter.extension.catalogue import HOOKS

SHORT_KINDS = {protocol.kind: protocol.kind.split()[0] for protocol in HOOKS}
"""Each kind of plugin as one word, as in ``swelter plugins new --kind land``."""
PROMISES = {
    "source": "data:source_promises",
    "land proxy": "data:land_promises",
    "architecture": "networks:architecture_promises",
    "explainer": "networks:explainer_promises",
    "forecaster": "forecasts:forecaster_promises",
    "reducer": "forecasts:reducer_promises",
}
"""By name, so that only the checks of networks import torch."""


def check_plugin(plugin: Plugin) -> list[str]:
    """Try a plugin on small made-up data, and return the promises that it kept.

    Raises
    ------
    swelter.errors.PluginError
        Naming the plugin and the first promise that it broke.
    """
    promises = pkgutil.resolve_name(f"{__name__}.{PROMISES[plugin.kind]}")
    options = plugin.model_dump(mode="json", exclude_defaults=True)
    del options["use"]
    kept: list[str] = []

    def require(promise: str, holds: bool) -> None:
        if not holds:
            raise PluginError(f"the {plugin.kind} '{plugin.name}' fails the check: {promise}.")
        kept.append(promise)

    require("its options survive being saved", plugin.model_validate(options) == plugin)
    try:
        for promise, holds in promises(plugin):
            require(promise, bool(holds))
    except SwelterError:
        raise
    except Exception as error:
        raise PluginError(
            f"the {plugin.kind} '{plugin.name}' raised {error!r} after the check: {kept[-1]}."
        ) from error
    return kept
