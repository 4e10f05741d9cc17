"""Installing a plugin package for one test."""

import tomllib


def install(folder, monkeypatch):
    """Leave what `pip install -e` would, but not in the environment that the tests run in."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    name, version = project["name"], project["version"]
    info = folder / "src" / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    points = (f"{key} = {module}\n" for key, module in project["entry-points"]["swelter"].items())
    (info / "entry_points.txt").write_text("".join(["[swelter]\n", *points]))
    monkeypatch.syspath_prepend(folder.absolute() / "src")
