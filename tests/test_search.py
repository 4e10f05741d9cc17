import optuna
import pytest

from swelter.search import best, search


def parabola(trial):
    x = trial.suggest_float("x", -5, 5)
    for step in range(3):
        trial.report((x - 2) ** 2 + 1 / (step + 1), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return (x - 2) ** 2


def test_a_resumed_search_gives_the_trials_of_an_unbroken_one(tmp_path):
    settings = {"trials": 25, "seed": 3, "direction": "minimize", "first": [{"x": 0.0}]}
    whole = search(parabola, **settings)
    tried = []

    def interrupted(trial):
        tried.append(trial.number)
        if len(tried) == 14:
            raise KeyboardInterrupt
        return parabola(trial)

    with pytest.raises(KeyboardInterrupt):
        search(interrupted, **settings, journal=tmp_path / "journal.json")
    assert search(interrupted, **settings, journal=tmp_path / "journal.json") == whole
    assert len(tried) == 26
    assert len({trial.settings["x"] for trial in whole}) == 25
    assert any(trial.score is None for trial in whole)
    assert best(whole, "minimize").settings["x"] == pytest.approx(2, abs=0.5)
