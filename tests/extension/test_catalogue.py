from importlib.metadata import entry_points

import pytest

from swelter.errors import PluginError
from swelter.extension import LandProxy
from swelter.extension.catalogue import Catalogue


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a one-module distribution on the path, as pip would."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(package, point, code):
        (tmp_path / f"{package}.py").write_text(code)
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[swelter]\n{point} = {package}\n")
        return Catalogue()

    return install


HOOK = "from swelter.extension import *\n@hookimpl\ndef swelter_land_proxies(): return [Mine]\n"


def test_every_declared_plugin_loads_under_its_entry_points_name():
    catalogue = Catalogue()
    assert catalogue.disabled == []
    declared = entry_points(group="swelter").names
    assert {each.plugin.name for each in catalogue.installed} == declared


@pytest.mark.parametrize(
    ("package", "code", "reason"),
    [
        ("needy", "import absent_library", "No module named 'absent_library'"),
        ("silent", "", "offers no plugin"),
        ("misspelt", HOOK.replace("proxies", "proxy"), "unknown hook 'swelter_land_proxy'"),
        ("partial", HOOK + "class Mine(LandProxy): name = 'mine'", "does not define fit"),
        ("stranger", HOOK + "class Mine: pass", "not a LandProxy subclass"),
    ],
)
def test_a_broken_plugin_disables_only_itself(install, package, code, reason):
    catalogue = install(package, "mine", code)
    assert catalogue.find(LandProxy, "spi").name == "spi"
    with pytest.raises(PluginError, match=f"'mine' of {package} is disabled .*{reason}"):
        catalogue.find(LandProxy, "mine")


def test_a_duplicate_name_is_refused_naming_both_packages(install):
    code = HOOK + "from swelter_plugins.land.spi import Spi\nclass Mine(Spi): pass"
    with pytest.raises(PluginError, match=r"both (rival and swelter|swelter and rival)"):
        install("rival", "spi", code).find(LandProxy, "spi")
