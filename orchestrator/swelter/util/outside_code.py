"""What a plugin from outside swelter consists of: its files, and the libraries that it imports."""

import ast
import functools
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, requires
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

OWN_PACKAGES = ("swelter", "swelter_flows", "swelter_plugins")
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
PATH_BUILDERS = {"glob", "join", "joinpath", "with_name"}


class OutsideCode(NamedTuple):
    """All that decides what a package or a single module computes."""

    files: tuple[Path, ...]
    """Its source and data files, and those of its helper modules."""
    libraries: frozenset[str]
    """The installed distributions that those import, and all that these require."""


def outside_code(package: str) -> OutsideCode:
    """Follow a top-level package or module through its imports. One typed into a notebook is empty.

    What it imports is a library if another distribution installed it, as then a version stands
    for its code. Anything else is a helper, whose files count as the plugin's.
    """
    files: dict[Path, None] = {}
    libraries: set[str] = set()
    waiting, seen = [package], {*OWN_PACKAGES, *sys.stdlib_module_names} - {package}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        locations = _locations(name)
        if name != package and _is_library(name, locations, package):
            libraries.update(_distributions()[name])
            continue
        for path in files_in(locations):
            files[path] = None
            if path.suffix == ".py":
                tree = _parsed(path)
                waiting += _imports(tree)
                files |= dict.fromkeys(files_in(_paths_beside(path, tree)))
    return OutsideCode(tuple(sorted(files)), _with_requirements(frozenset(libraries)))


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield files, and the files in folders, less what Python, editors and desktops leave there."""
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            parts = file.relative_to(path).parts
            litter = any(part.startswith((".", "__pycache__")) or part[-1] == "~" for part in parts)
            if file.is_file() and not litter:
                yield file


def _locations(name: str) -> list[Path]:
    """Return a package's folders, or a module's file, without importing it."""
    if module := sys.modules.get(name):
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif spec := find_spec(name):
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(place) for place in folders or [file] if place]


def _is_library(name: str, locations: Iterable[Path], package: str) -> bool:
    installers = set(_distributions().get(name, ())) - set(_distributions().get(package, ()))
    return bool(installers) and all(LIBRARY_FOLDERS & set(path.parts) for path in locations)


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # so it is never imported
        return ast.Module([], [])


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _paths_beside(source: Path, tree: ast.Module) -> Iterator[Path]:
    """Yield what a module finds from its ``__file__``, as by ``HERE / "weights.csv"``.

    A single module's folder cannot count whole: it may be site-packages, or hold the results.
    """
    nodes = list(ast.walk(tree))
    if not any(isinstance(node, ast.Name) and node.id == "__file__" for node in nodes):
        return
    for node in nodes:
        match node:
            case ast.BinOp(op=ast.Div(), right=ast.Constant(value=str(name))):
                names = [name]
            case ast.Call(func=ast.Attribute(attr="with_suffix"), args=[ast.Constant(str(suffix))]):
                names = [source.stem + suffix]
            case ast.Call(func=ast.Attribute(attr=method)) if method in PATH_BUILDERS:
                names = [str(arg.value) for arg in node.args if isinstance(arg, ast.Constant)]
            case _:
                continue
        for name in (name for name in names if not Path(name).anchor):
            matches = glob.glob(name, root_dir=source.parent, recursive=True)  # noqa: PTH207
            paths = (Path(os.path.normpath(source.parent / match)) for match in matches)
            yield from (path for path in paths if path not in source.parents)


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return packages_distributions()


@functools.cache
def _with_requirements(libraries: frozenset[str]) -> frozenset[str]:
    waiting, installed = list(libraries), set[str]()
    while waiting:
        if (name := waiting.pop().lower()) not in installed:
            with suppress(PackageNotFoundError):  # required only on another platform
                lines = (line for line in requires(name) or () if "extra ==" not in line)
                waiting += (re.split(r"[^\w.-]", line)[0] for line in lines)
                installed.add(name)
    return frozenset(installed)
