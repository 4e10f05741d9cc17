"""A digest of the source that a module runs: its own, and that of all that it imports.

Imports are read from the text, so those inside functions count and nothing has to be imported.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from swelter.util.files import digest
from swelter.util.outside_code import OWN_PACKAGES, outside_code

RESOURCES = (".css", ".geojson", ".html")
"""Files that the modules beside them read, from their folder or from its ``templates``."""

_MODULE = rf"((?:{'|'.join(OWN_PACKAGES)})\b[\w.]*)"
_IMPORT = re.compile(rf"^ *(?:from {_MODULE} import (\([^)]*\)|.*)|import {_MODULE})", re.MULTILINE)
_IMPORTED_PACKAGE = re.compile(r"^ *(?:from|import) (\w+)", re.MULTILINE)
_FOR_ANNOTATIONS = re.compile(r"^if TYPE_CHECKING:\n(?:(?:    .*)?\n)*", re.MULTILINE)


@functools.cache
def used_code_digest(module: str) -> str:
    """Return a digest that changes when any code that a module can run changes.

    Another package than swelter's counts whole (see `outside_code`).
    """
    digests = sorted((path.name, digest(path)) for path in used_files(module))
    return hashlib.sha256(repr(digests).encode()).hexdigest()


def used_files(module: str) -> set[Path]:
    """Return the files of a module and of all that it imports from swelter."""
    package = module.partition(".")[0]
    if package in OWN_PACKAGES:
        waiting = [path for path in [_source_of(module)] if path]
    else:
        waiting = list(outside_code(package).files)
    used: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in used:
            used.add(path)
            waiting += _imported_by(path) if path.suffix == ".py" else ()
    return used


@functools.cache
def imported_packages(module: str) -> frozenset[str]:
    """Return the top-level packages that any of a module's `used_files` may import."""
    sources = (path for path in used_files(module) if path.suffix == ".py")
    return frozenset(name for path in sources for name in _IMPORTED_PACKAGE.findall(_code(path)))


def package_files(package: str) -> list[Path]:
    """Return the source files of an imported top-level package or module; none in a notebook."""
    module = sys.modules[package]
    if roots := [Path(root) for root in getattr(module, "__path__", ())]:
        files = (path for root in roots for path in sorted(root.rglob("*")))
        return [path for path in files if path.suffix in (".py", ".j2", *RESOURCES)]
    return [Path(file)] if (file := getattr(module, "__file__", None)) else []


@functools.cache
def _code(path: Path) -> str:
    return _FOR_ANNOTATIONS.sub("", path.read_text(encoding="utf-8", errors="replace"))


@functools.cache
def _imported_by(path: Path) -> list[Path]:
    beside = (*path.parent.iterdir(), *path.parent.glob("templates/*"))
    sources = [source for module in _modules_in(_code(path)) if (source := _source_of(module))]
    return [*sources, *(file for file in beside if file.suffix in RESOURCES)]


def _modules_in(text: str) -> Iterator[str]:
    for parent, names, module in _IMPORT.findall(text):
        if module:
            yield module
        # Each name is a module, or something in the parent.
        for name in re.findall(r"\w+", re.sub(r"#.*| as \w+", "", names)):
            yield f"{parent}.{name}" if _source_of(f"{parent}.{name}") else parent


@functools.cache
def _source_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    spec = find_spec(package)
    stem = Path(str(spec and spec.origin)).parent.joinpath(*parts)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
