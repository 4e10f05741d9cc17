import pytest

from swelter.report import page


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a run's time, so the tests of other things get empty pictures."""

    def save(plot, folder):
        folder.mkdir(exist_ok=True)
        (folder / f"{plot.name}.png").touch()

    monkeypatch.setattr(page, "save", save)
