"""A stage is run again when code that it uses changes, and only then."""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import grimp
import pytest

from swelter.util.code import OWN_PACKAGES, used_files

KEYS = """
from swelter_flows.attribution import learning, reporting
from swelter_plugins.architectures.logistic import Logistic
print(learning.train(Logistic(), range(1)).key, reporting.report([], {}).key)
"""


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph(*OWN_PACKAGES, exclude_type_checking_imports=True, cache_dir=None)


def modules_used_by(module):
    roots = [Path(import_module(package).__file__).parents[1] for package in OWN_PACKAGES]
    return {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        for path in used_files(module)
        for root in roots
        if path.suffix == ".py" and path.is_relative_to(root)
    }


def stage_modules():
    root = Path(import_module("swelter_flows").__file__).parent
    staged = (path for path in sorted(root.glob("*/*.py")) if "\n@stage(" in path.read_text())
    return [f"swelter_flows.{path.parent.name}.{path.stem}" for path in staged]


def test_the_code_of_every_module_is_what_another_library_finds_it_to_import(imports):
    for module in sorted(imports.modules):
        assert modules_used_by(module) == {module, *imports.find_upstream_modules(module)}


@pytest.mark.parametrize("module", stage_modules())
def test_only_the_report_depends_on_the_figures_and_none_on_the_commands(module):
    used = modules_used_by(module)
    draws = module.endswith(("reporting", "sweeps"))
    assert any(name.startswith("swelter.report") for name in used) == draws
    assert not any(name.startswith(("swelter_flows.cli", "swelter_flows.api")) for name in used)


def test_editing_a_caption_redraws_the_report_and_retrains_nothing(tmp_path):
    for package in OWN_PACKAGES:
        shutil.copytree(Path(import_module(package).__file__).parent, tmp_path / package)

    def keys_after_editing(file):
        with (tmp_path / file).open("a") as source:
            source.write("\n# edited\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", KEYS], env=environment).split()

    train, report = keys_after_editing("swelter_flows/cli/studies.py")
    same_train, other_report = keys_after_editing("swelter/attribution/report/shares.py")
    assert same_train == train
    assert other_report != report
    assert keys_after_editing("swelter/attribution/training/learner.py")[0] != train
