"""The tables of a forecast report."""

import pandas as pd

from swelter.forecast.report.findings import format_group, percent
from swelter.forecast.scoring.skill import SEASONS
from swelter.forecast.study import BLEND
from swelter.report.page import Table, listed, number


def skill_by_region(blend: pd.DataFrame) -> Table:
    """Return the blend's skill and its interval, by region and lead."""
    low, middle, high = (
        blend[name].map(lambda share: number(100 * share, 1))
        for name in ("skill_low", "skill", "skill_high")
    )
    cells = (
        blend["skilful"].map({True: "✓ ", False: ""}) + middle + " (" + low + " to " + high + ")"
    )
    return Table(
        _by_lead(blend.assign(text=cells), "region", "text", "first"),
        "The blend's skill in percent, with its 90% interval. ✓ marks where skill is shown. Among "
        "so many regions and leads, an interval just above zero is not enough.",
    )


def coverage(skill: pd.DataFrame, level: str) -> Table:
    """Return how often the blend's intervals held, and their width, by lead."""
    means = skill[skill["model"] == BLEND].groupby("lead").mean(numeric_only=True)
    columns = {
        "interval_coverage": "All weeks",
        **{f"coverage_{name}": name.upper() for name in SEASONS},
        "coverage_extreme": "Extreme",
    }
    table = means[list(columns)].map(percent).rename(columns=columns)
    table["Width (K)"] = means["interval_width"].map(lambda width: number(width, 1))
    return Table(
        table.rename(index=str).rename_axis("Lead").reset_index(),
        f"The share of test weeks inside the blend's {level} intervals, averaged over the regions.",
    )


def probability_scores(skill: pd.DataFrame) -> Table:
    """Return each model's CRPS and RPSS by lead."""
    both = skill.groupby(["model", "lead"], sort=False)[["crps", "rpss"]].mean().reset_index()
    both["text"] = both["crps"].map(number) + " / " + both["rpss"].map(number)
    return Table(
        _by_lead(both, "model", "text", "first"),
        "CRPS in K, where lower is better / tercile RPSS, where higher is better, averaged over "
        "the regions.",
    )


def leading_predictors(leading: pd.DataFrame) -> Table:
    """Return the most important group of each region, with the leads that it is first at."""
    cells = [
        (
            region,
            format_group(str(features)),
            listed(map(str, rows["lead"])),
            number(rows["importance"].mean()),
        )
        for (region, features), rows in leading.groupby(["region", "features"], sort=False)
    ]
    return Table(
        pd.DataFrame(cells, columns=["Region", "Predictors", "Lead", "Rise in RMSE (K)"]),
        "The most important group of predictors, wherever the blend shows skill, averaged over the "
        "forecasters. Predictors share a group because they are correlated; none is shown to be a "
        "cause.",
        labels=2,
    )


def rmse(skill: pd.DataFrame, weeks: str = "all test weeks") -> Table:
    """Return the RMSE over all weeks and over extreme ones, by model and lead."""
    both = skill.groupby(["model", "lead"], sort=False)[["rmse", "rmse_extreme"]].mean()
    text = both["rmse"].map(number) + " / " + both["rmse_extreme"].map(number)
    caption = f"RMSE in K over {weeks} / over the extreme ones, averaged over the regions."
    return Table(_by_lead(both.assign(text=text).reset_index(), "model", "text", "first"), caption)


def blend_weights(models: pd.DataFrame) -> Table:
    """Return each forecaster's mean weight in the blend."""
    weights = _by_lead(models, "model", "blend_weight", "mean")
    return Table(
        weights.set_index("Model").map(percent).reset_index(),
        "Each forecaster's weight in the blend, averaged over the regions. models.csv has each "
        "region's weights and tuned settings.",
    )


def _by_lead(table: pd.DataFrame, label: str, values: str, how: str) -> pd.DataFrame:
    wide = table.pivot_table(values, label, "lead", how, sort=False).sort_index(axis="columns")
    return wide.add_prefix("Lead ").rename_axis(index=label.title(), columns=None).reset_index()
