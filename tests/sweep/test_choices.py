from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from swelter.report.page import Finding, Page
from swelter.results import Results
from swelter.sweep.choices import factor_effects
from swelter.sweep.estimates import Estimates, Quantity
from swelter.sweep.report import with_variants

FACTORS = ["a", "b", "c"]
GRID = pd.DataFrame(product("xyz", "pq", "uv"), columns=FACTORS)
QUANTITIES = {"land": Quantity("soil", "°C", signed=True), "auc": Quantity("AUC", in_answer=False)}


@pytest.mark.parametrize("failed", [[], [0, 5, 6]])
def test_shares_agree_with_statsmodels(failed):
    rng = np.random.default_rng(0)
    rows = GRID.assign(value=(GRID["a"] == "x") * (2 + (GRID["b"] == "p")) + rng.normal(size=12))
    rows = rows.drop(failed)
    fit = ols("value ~ a + b + c", rows).fit()
    expected = anova_lm(fit, typ=2)["sum_sq"][FACTORS] / fit.centered_tss
    assert factor_effects(rows, FACTORS)["share"].tolist() == pytest.approx(expected.tolist())


def test_failures_give_no_share_to_a_factor_without_effect():
    rows = GRID.assign(value=3.0 * (GRID["a"] == "x")).query("not (a == 'x' and b == 'p')")
    effects = factor_effects(rows, FACTORS)
    assert effects["share"].tolist()[1:] == [0, 0]
    assert effects.loc["a", ["low", "high", "high_level"]].tolist() == [0, 3, "x"]


def test_equal_values_have_no_shares_and_infinite_ones_no_variance():
    assert not factor_effects(GRID.assign(value=0.1 + 1e-17 * GRID.index), FACTORS)["share"].any()
    assert factor_effects(GRID.assign(value=[np.inf, *range(11)]), FACTORS).empty


def estimates(folder, values, *, sites=("here",), unreliable=(), **columns):
    """The combinations of `GRID`, of which the first is the base."""
    names = ["base", *GRID.sum(axis=1)[1:]]
    swept = GRID.assign(variant=names, role="sweep", other_question="", climate_model="")
    swept = swept.assign(**columns)
    base = swept[:1].assign(role="base", a="", b="", c="")
    pd.concat([base, swept]).to_csv(folder / "variants.csv", index=False)
    rows = pd.DataFrame({"variant": names, "quantity": "land", "value": values})
    rows = rows.assign(low=rows["value"] - 0.3, high=rows["value"] + 0.3)
    table = pd.concat(rows.assign(site=site) for site in sites)
    return Estimates(Results(folder), table, QUANTITIES, unreliable)


def report(of):
    return with_variants(Page("Why?", "", [], answers=[Finding("Soil gave +1.0.")]), of)


def test_the_answer_says_when_a_choice_moves_it_beyond_its_interval(tmp_path):
    answer, choice = report(estimates(tmp_path, 1.0 + (GRID["b"] == "q"))).answers
    assert answer.headline == (
        "Soil gave +1.0. Over 12 variants, soil runs from +1.0 to +2.0\xa0°C: the method matters "
        "more than one variant's interval shows."
    )
    assert choice.headline.startswith("The choice that matters most is b: it explains 100%")
    answer, choice = report(estimates(tmp_path, 1.0 + 0.2 * (GRID["b"] == "q"))).answers
    assert answer.headline.endswith("+1.0 to +1.2\xa0°C.")
    assert choice.headline.endswith("That is within the intervals.")


def test_a_choice_is_not_within_the_intervals_if_a_variant_lies_outside(tmp_path):
    values = 1.0 + 0.25 * (GRID["b"] == "q") + 0.15 * (GRID["c"] == "v")
    answer, choice = report(estimates(tmp_path, values)).answers
    assert "the method matters more" in answer.headline
    assert "within the intervals" not in choice.headline


def test_other_questions_models_and_models_without_skill_count_in_no_range(tmp_path):
    values = GRID["a"].map({"x": 1.0, "y": -9, "z": 5}) + 0.1 * (GRID["c"] == "v")
    values[3] = 30
    of = estimates(
        tmp_path,
        values,
        unreliable=[("here", "xqv")],
        other_question=np.where(GRID["a"] == "y", "target.tail: cold", ""),
        climate_model=np.where(GRID["a"] == "z", "M" + GRID["c"], ""),
    )
    page = report(of)
    assert "Over 3 variants, soil runs from +1.0 to +1.1" in page.answers[0].headline
    said = " ".join(finding.headline for _, finding in page.summary().in_order())
    assert "soil runs from +5.0 (Mu) to +5.1 (Mv), against +1.0\xa0°C observed." in said
    assert "“yqv” ask another question" in said
    assert "no range counts “xqv”" in said


def test_the_curve_shows_the_estimates_in_order_above_their_choices(tmp_path):
    values = np.random.default_rng(0).normal(size=12)
    top, grid = report(estimates(tmp_path, values)).picture.figure().axes
    points = np.concatenate([line.get_xydata() for line in top.lines if line.get_marker() == "o"])
    assert points[points[:, 0].argsort(), 1].tolist() == sorted(values)
    labels = [label.get_text() for label in grid.get_yticklabels()]
    dots = np.concatenate([each.get_offsets() for each in grid.collections])
    of_lowest = {labels[int(row)] for column, row in dots if column == 0}
    assert of_lowest == set(GRID.iloc[values.argmin()])


def test_many_places_share_one_curve_and_each_has_its_own_on_request(tmp_path):
    of = estimates(tmp_path, np.arange(12.0), sites=list("ABCDE"))
    page = report(of)
    assert list(page.plots()) == ["sweep"]
    assert page.on_request["E.sweep"]().name == "E.sweep"
    of.write_tables()
    assert len(of.results.table("choices")) == 5 * 3
