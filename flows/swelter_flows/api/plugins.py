"""Starting and checking a plugin of one's own."""

import re
from importlib.resources import files
from pathlib import Path

from swelter.errors import PluginError
from swelter.extension.catalogue import HOOKS, Catalogue
from swelter.extension.contracts import SHORT_KINDS, check_plugin
from swelter.study.load import parse_plugin
from swelter.study.overlay import Overrides, override
from swelter.util.files import atomically

PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "swelter-{name}"
version = "0.1.0"
dependencies = ["swelter"]

[project.entry-points.swelter]
{name} = "{module}"
"""
TEST = """\
from {module} import {plugin}

from swelter.extension.contracts import check_plugin


"""
TEST_BODY = """\
def test_it_keeps_the_contract():
    assert check_plugin({plugin}())
"""
SOURCE_TEST_BODY = """\
def test_it_keeps_the_contract(tmp_path):
    path = tmp_path / "station.csv"
    path.write_text("date,tasmax\\n2003-08-01,39.5\\n2003-08-02,\\n2003-08-03,41.0\\n")
    assert check_plugin({plugin}(path=path))
"""


def new_plugin(name: str, kind: str, folder: str | Path | None = None) -> Path:
    """Write a package with one working plugin and its test, by default in ``swelter-<name>``."""
    if kind not in SHORT_KINDS.values():
        raise PluginError(
            f"'{kind}' is not a kind.", f"Use one of: {', '.join(SHORT_KINDS.values())}."
        )
    if not re.fullmatch(r"[a-z][a-z0-9]{0,30}(-[a-z0-9]{1,30}){0,5}", name):
        raise PluginError(
            f"'{name}' cannot name a plugin.", "Use lower-case words, as in my-index."
        )
    for taken in Catalogue().installed:
        if (SHORT_KINDS[taken.plugin.kind], taken.plugin.name) == (kind, name):
            raise PluginError(f"{taken.package} already offers '{name}'.", "Choose another name.")
    folder = Path(folder or f"swelter-{name}")
    if folder.exists():
        raise PluginError(f"{folder} exists.", "Name another with --folder.")

    module = f"swelter_{name.replace('-', '_')}"
    plugin = (name + "-" + kind).title().replace("-", "")
    words = {"name": name, "module": module, "plugin": plugin}
    code = (files("swelter_flows") / "templates" / "plugins" / f"{kind}.py").read_text("utf-8")
    test = TEST + (SOURCE_TEST_BODY if kind == "source" else TEST_BODY)
    contents = {
        "pyproject.toml": PYPROJECT.format(**words),
        f"src/{module}/__init__.py": code.replace("NewPlugin", plugin).replace("new-plugin", name),
        f"tests/test_{module}.py": test.format(**words),
    }
    with atomically(folder) as draft:
        for place, text in contents.items():
            (draft / place).parent.mkdir(parents=True, exist_ok=True)
            (draft / place).write_text(text, encoding="utf-8")
    return folder


def check_installed_plugin(name: str, options: Overrides = ()) -> list[str]:
    """Run the contract checks of the installed plugins called ``name``; return what they kept."""
    catalogue = Catalogue()
    kinds = {each.plugin.kind for each in catalogue.installed if each.plugin.name == name}
    if not kinds:
        catalogue.entry(None, name)  # says why not
    block = override({"use": name}, options)
    return [
        f"{protocol.kind} {name}: {promise}"
        for protocol in HOOKS
        if protocol.kind in kinds
        for promise in check_plugin(parse_plugin(protocol, block, catalogue))
    ]
