"""What a result came from: digests of data and code, and versions."""

import functools
import hashlib
import inspect
import json
import platform
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from swelter.data.request import DataRequest
from swelter.errors import PluginError
from swelter.extension import Plugin
from swelter.extension.catalogue import Catalogue
from swelter.saved import FORMAT
from swelter.study.base import Study
from swelter.study.saved import plugin_origins
from swelter.util.code import package_files, used_code_digest
from swelter.util.files import atomically, digest, home

NUMERICAL_PACKAGES = "numba numpy optuna pandas scikit-learn scipy shap timm torch xarray"
REMEMBER_FROM_BYTES = 5_000_000
_as_imported: dict[str, str] = {}


def text_digest(value: Any) -> str:
    """Return the SHA-256 of plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_stamp(path: Path) -> list[Any]:
    """Return what changes whenever a file, or one in a folder, is written to or replaced."""
    if path.is_dir():
        return [file_stamp(file) for file in sorted(path.rglob("*")) if file.is_file()]
    stat = path.stat()
    # Unlike the modification time, the change time cannot be set back.
    return [str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def input_digest(path: Path) -> str:
    """Return the digest of an input's content. A large file is read again only once touched."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return text_digest([(f.relative_to(path).as_posix(), input_digest(f)) for f in files])
    if path.stat().st_size < REMEMBER_FROM_BYTES:
        return digest(path)
    stamp = file_stamp(path)
    memo = home() / "cache" / "digests" / text_digest(stamp)
    if memo.exists():
        return memo.read_text()
    found = digest(path)
    if file_stamp(path) == stamp:
        with atomically(memo) as temporary:
            temporary.write_text(found)
    return found


def digests_by_setting(
    study: Study,
    files_of: Callable[[DataRequest], Iterable[Path]],
    digest_of: Callable[[Path], str],
) -> dict[str, str]:
    """Return a digest of the files behind each setting that names some, as ``data.station``."""
    found: dict[str, set[str]] = {}
    for need in study.needs():
        found.setdefault(f"data.{need.data}", set()).update(map(digest_of, files_of(need)))
    own = {key: digest_of(path) for key, path in study.own_files().items()}
    return {key: text_digest(sorted(each)) for key, each in found.items()} | own


@functools.cache
def code_digest(package: str) -> str:
    """Return a digest of an imported package's source, which a version number would miss."""
    found = text_digest([(path.name, digest(path)) for path in package_files(package)])
    _as_imported.setdefault(package, found)
    return found


def plugin_digest(plugin: Plugin) -> str:
    """Return a digest of the code that a plugin's class and its bases can run."""
    return text_digest([used_code_digest(module) for module in _modules(plugin)])


def require_unedited(plugins: Iterable[Plugin]) -> None:
    """Refuse plugins of which this process holds an old copy: it would pass for the new one."""
    code_digest.cache_clear()
    for package in {name.partition(".")[0] for plugin in plugins for name in _modules(plugin)}:
        if code_digest(package) != _as_imported[package]:
            raise PluginError(
                f"the source of {package} has changed since this process imported it.",
                "Restart Python, or the notebook's kernel, and run again.",
            )


def _modules(plugin: Plugin) -> list[str]:
    lineage = [each for each in inspect.getmro(type(plugin)) if issubclass(each, Plugin)]
    return sorted({each.__module__ for each in lineage})


@functools.cache
def package_versions() -> dict[str, str]:
    """Return the versions of swelter and of the libraries that its numbers depend on."""
    return {name: version(name) for name in ("swelter", *NUMERICAL_PACKAGES.split())}


def provenance(
    studies: Mapping[str, Study], inputs: Mapping[Path, str], catalogue: Catalogue
) -> dict[str, Any]:
    """Return the contents of ``provenance.json``."""
    plugins = [plugin for study in studies.values() for plugin in study.plugins()]
    return {
        "format": FORMAT,
        "inputs": {str(path): inputs[path] for path in sorted(inputs)},
        "plugins": plugin_origins(plugins, catalogue),
        "packages": package_versions() | {name: version(name) for name in ("mlflow", "prefect")},
        "code": code_digest("swelter"),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "seeds": {variant: study.seed for variant, study in studies.items()},
    }
