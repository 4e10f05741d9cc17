"""Looking after registered models."""

import logging
from typing import Any

from swelter.registry.loader import load_folder
from swelter.registry.reading import find_version, model_folder
from swelter.registry.store import connect

log = logging.getLogger(__name__)


def load_model(reference: str) -> Any:
    """Return the model that ``NAME`` (its champion), ``NAME@ALIAS`` or ``NAME/3`` stands for.

    It is rebuilt from its data by the installed swelter: an `Ensemble` or a `ForecastModel`.
    """
    client = connect()
    version = find_version(reference, client)
    aliases = client.get_registered_model(version.name).aliases
    known_as = f" ({', '.join(version.aliases)})" if version.aliases else ""
    log.info("Using %s version %s%s.", version.name, version.version, known_as)
    if reference == version.name and int(aliases.get("challenger", 0)) > int(version.version):
        log.info("A newer version is not promoted. To use it, write %s@challenger.", version.name)
    return load_folder(model_folder(version, client), client)
