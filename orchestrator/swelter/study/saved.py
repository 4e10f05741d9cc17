"""The study that is saved with a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swelter.errors import PluginError
from swelter.extension.catalogue import Catalogue
from swelter.kinds import kind_named
from swelter.provenance import plugin_origins
from swelter.study.base import Study
from swelter.study.document import as_text, read_document
from swelter.study.load import parse_study


def save_study(study: Study, folder: Path) -> list[dict[str, str]]:
    """Write ``study.yaml``, less unused sources, and return where its plugins come from."""
    document = study.model_dump(mode="json")
    used = {need.data for need in study.needs()}
    document["data"] = {name: block for name, block in document["data"].items() if name in used}
    (folder / "study.yaml").write_text(as_text(document), encoding="utf-8")
    return plugin_origins(study.plugins(), Catalogue())


def load_saved_study(folder: Path, manifest: Mapping[str, Any]) -> Study:
    """Read what `save_study` wrote, saying what to install if one of its plugins is missing."""
    catalogue = Catalogue()
    installed = {(each.plugin.kind, each.plugin.name) for each in catalogue.installed}
    disabled = {each.name for each in catalogue.disabled}
    for plugin in manifest["plugins"]:
        if (plugin["kind"], plugin["name"]) not in installed and plugin["name"] not in disabled:
            raise PluginError(
                f"this model uses the {plugin['kind']} '{plugin['name']}', which is not installed.",
                f"Install the package {plugin['package']} (it was made with {plugin['version']}).",
            )
    path = folder / "study.yaml"
    document = read_document(path)
    document = kind_named(document["kind"]).study_class().migrated(document, manifest["format"])
    return parse_study(document, str(path), {"catalogue": catalogue})
