"""The study that is saved with a model, and the plugins that it was trained with."""

import hashlib
import inspect
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from swelter.errors import PluginError, SwelterError
from swelter.extension import Plugin, Source
from swelter.extension.catalogue import Catalogue, Installed
from swelter.extension.hooks import ENTRY_POINT_GROUP
from swelter.installed_kinds import load_kind
from swelter.study.base import Study
from swelter.study.document import as_text, read_document
from swelter.study.load import parse_study
from swelter.util.code import OWN_PACKAGES, package_files

log = logging.getLogger(__name__)


def save_study(study: Study, folder: Path) -> list[dict[str, str]]:
    """Write ``study.yaml``, less unused sources, and return where its plugins come from."""
    document = study.model_dump(mode="json")
    used = {need.data for need in study.needs()}
    document["data"] = {name: block for name, block in document["data"].items() if name in used}
    (folder / "study.yaml").write_text(as_text(document), encoding="utf-8")
    return plugin_origins(study.plugins(), Catalogue())


def load_saved_study(folder: Path, manifest: Mapping[str, Any]) -> Study:
    """Read what `save_study` wrote, saying what to install if one of its plugins is missing."""
    # Importing every installed plugin is slow, and an entry point usually has its plugin's name.
    names = {plugin["name"] for plugin in manifest["plugins"]}
    likely = [point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name in names]
    with suppress(SwelterError):
        return _load_with(Catalogue(likely), folder, manifest)
    return _load_with(Catalogue(), folder, manifest)


def _load_with(catalogue: Catalogue, folder: Path, manifest: Mapping[str, Any]) -> Study:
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
    document = load_kind(document["kind"]).study_class().migrated(document, manifest["format"])
    return parse_study(document, str(path), {"catalogue": catalogue})


def plugin_origins(plugins: Iterable[Plugin], catalogue: Catalogue) -> list[dict[str, str]]:
    """Return each plugin's kind, name, package and version, and a digest of any outside code."""
    used = dict.fromkeys((plugin.kind, plugin.name) for plugin in plugins)
    return [_origin(catalogue.entry(kind, name)) for kind, name in used]


def outside_files(plugin: type[Plugin]) -> list[Path]:
    """Return the source files of the other packages than swelter's that a plugin is made from."""
    lineage = [each for each in inspect.getmro(plugin) if issubclass(each, Plugin)]
    packages = {each.__module__.partition(".")[0] for each in lineage} - set(OWN_PACKAGES)
    return [path for package in sorted(packages) for path in package_files(package)]


def changed_plugins(origins: Iterable[Mapping[str, str]]) -> list[Mapping[str, str]]:
    """Return those of a model's plugins from other packages whose code is not what it was.

    The first release stored no digest, so for its models only a version can tell.
    """
    changed = []
    for origin in (origin for origin in origins if origin["package"] != "swelter"):
        now = _origin(Catalogue().entry(origin["kind"], origin["name"]))
        key = "code" if "code" in origin else "version"
        changed += [origin] if now.get(key) != origin[key] else []
    return changed


def require_same_code(model: str, origins: Iterable[Mapping[str, str]]) -> None:
    """Refuse a model whose weights would now pass through other code than they were fitted in.

    swelter's own plugins are held to every stored format by its tests. A source must be free to
    follow its provider, and what it gives is checked against the training data.
    """
    for origin in changed_plugins(origins):
        cause = (
            f"{model} was trained with the {origin['kind']} '{origin['name']}' of "
            f"{origin['package']} {origin['version']}, whose code has changed since."
        )
        if origin["kind"] == Source.kind or "code" not in origin:
            log.warning("%s Its answers may differ.", cause)
        else:
            raise PluginError(
                cause,
                "Its answers could differ. Install that code again, or `swelter run` the study "
                "and `swelter models promote` the new version.",
            )


def _origin(entry: Installed) -> dict[str, str]:
    plugin = entry.plugin
    origin = {"kind": plugin.kind, "name": plugin.name}
    origin |= {"package": entry.package, "version": entry.version}
    # This digest is stored, so the way in which it is made must never change.
    if texts := [path.read_bytes().splitlines() for path in outside_files(plugin)]:
        origin["code"] = hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()
    return origin
