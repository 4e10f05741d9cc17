"""The study that is saved with a model."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from swelter.errors import PluginError
from swelter.extension.catalogue import Catalogue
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


def load_saved_study(folder: Path, plugins: Iterable[Mapping[str, str]]) -> Study:
    """Read what `save_study` wrote, saying what to install if one of its plugins is missing."""
    catalogue = Catalogue()
    installed = {(each.plugin.kind, each.plugin.name) for each in catalogue.installed}
    disabled = {each.name for each in catalogue.disabled}
    for plugin in plugins:
        if (plugin["kind"], plugin["name"]) not in installed and plugin["name"] not in disabled:
            raise PluginError(
                f"this model uses the {plugin['kind']} '{plugin['name']}', which is not installed.",
                f"Install the package {plugin['package']} (it was made with {plugin['version']}).",
            )
    path = folder / "study.yaml"
    return parse_study(read_document(path), str(path), {"catalogue": catalogue})
