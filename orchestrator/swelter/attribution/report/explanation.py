"""The explanation in detail: SHAP maps, the paper's Figures 6 and D1, and its checks."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from swelter.attribution.explain.values import LOCAL_KM
from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults, mean_totals
from swelter.report import maps, style
from swelter.report.page import Block, Table, listed, number
from swelter.report.plot import Plot

MAX_PANELS = 12
"""With more inputs than this, a figure shows those with the largest shares."""


def explanation_blocks(case: CaseResults) -> list[Block]:
    """Return the maps and the scatter plots of one case, as far as its explainer gives them."""
    features = case.shares("feature")
    fields = features[features["driver"] == "circulation"]
    blocks: list[Block] = []
    if case.about["has_maps"]:
        blocks.append(_map_plot(case, fields))
    else:
        blocks.append(f"There are no maps: {case.about['explainer']} does not resolve grid cells.")
    # An explainer that pools the fields leaves no one anomaly to set their total against.
    if len(single := features.drop(index="circulation", errors="ignore")):
        blocks.append(_dependence_plot(case, single))
    return blocks


def _largest(features: pd.DataFrame) -> tuple[list[str], str]:
    """Return the inputs that a figure has room for, and a sentence if that is not all."""
    kept = features["share"].nlargest(MAX_PANELS).index
    note = ""
    if len(features) > MAX_PANELS:
        note = f" The {MAX_PANELS} largest of {len(features)} are shown."
    return [name for name in features.index if name in kept], note


def _map_plot(case: CaseResults, fields: pd.DataFrame) -> Plot:
    names, note = _largest(fields)
    shape = maps.height_over_width(maps.extent(case.about["lat"]), maps.extent(case.about["lon"]))
    columns = min(len(names), 2 if len(names) in (2, 4) else 3)
    map_height = min(shape * (style.WIDTH - 0.7) / columns, 2.5)
    caption = (
        f"Where the circulation acts: each cell's SHAP value, {case.averaged_over}. Red cells "
        "raised the risk and blue cells lowered it; grey cells, if any, have no data. The dot is "
        f"the site.{note}"
    )
    with xr.open_dataset(case.shap_path) as shap:
        days = shap["maps"].isel(time=np.flatnonzero(shap["explained"])).sel(field=names)
        mean = days.reduce(np.mean, "time").where(shap["masked"].sel(field=names) == 0)
    if not (abs(mean[:, 1:-1, 1:-1]) == abs(mean).max()).any():
        caption += (
            " The strongest cell is on the grid's edge. The domain may cut the pattern off, or the "
            "network may favour that cell: try a larger domain or another architecture."
        )
    site = case.about["site_lat"], case.about["site_lon"]
    draw = partial(draw_maps, mean=mean, site=site, columns=columns)
    height = 0.85 + -(-len(names) // columns) * (map_height + 0.42)
    width = min(style.WIDTH, max(columns * map_height / shape + 0.8, 3.5))
    return Plot(case.figure_name("maps"), draw, caption, height, width)


def draw_maps(figure: Figure, mean: xr.DataArray, site: tuple[float, float], columns: int) -> None:
    """Draw each field of ``mean(field, lat, lon)``, all on one colour scale."""
    fields = mean["field"].to_numpy().tolist()
    axes = style.panels(figure, len(fields), columns, sharey=True)
    for ax, field in zip(axes, fields, strict=True):
        mesh = maps.draw_field(ax, mean.sel(field=field), maps.colour_limit(mean))
        maps.mark_site(ax, *site)
    style.title_panels(axes, [words.feature_label(field) for field in fields])
    maps.colour_bar(mesh, axes, "Mean SHAP value of a cell (log-odds)")


def _dependence_plot(case: CaseResults, features: pd.DataFrame) -> Plot:
    names, note = _largest(features)
    columns = len(names) if len(names) <= 4 else 3 if len(names) in (5, 6, 9) else 4
    drivers = features["driver"][names].to_dict()
    caption = (
        "How each input acts: its SHAP value, averaged over the networks, against its own value on "
        "every test day. The days that the shares rest on are in colour. "
        f"\N{GREEK SMALL LETTER RHO} is Spearman's correlation over all test days.{note}"
    )
    if "circulation" in drivers.values():
        summed = "them alone, a small part of its total" if case.about["has_maps"] else "the grid"
        caption += (
            f" A field's anomaly is the mean of the cells in a {LOCAL_KM} km square around the "
            f"site, and its SHAP value is summed over {summed}."
        )
    draw = partial(
        draw_dependence, path=case.shap_path, days=case.test_days, drivers=drivers, columns=columns
    )
    height = 0.2 + 1.85 * -(-len(names) // columns)
    width = min(style.WIDTH, 0.6 + 2.6 * columns)
    return Plot(case.figure_name("dependence"), draw, caption, height, width)


def draw_dependence(
    figure: Figure, path: Path, days: pd.DataFrame, drivers: dict[str, str], columns: int
) -> None:
    """Draw each feature's SHAP value against its value. Fields share a scale, and so do scalars."""
    with xr.open_dataset(path) as shap:
        totals = mean_totals(shap)
        local = pd.DataFrame(shap["local_anomaly"].to_pandas())
        if "local_totals" in shap:
            totals = totals.assign(**pd.DataFrame(shap["local_totals"].to_pandas()))
        explained = shap["explained"].to_numpy() == 1
    scalars = days.set_index("date").loc[totals.index]
    axes, titles = style.panels(figure, len(drivers), columns), []
    for position, (ax, (name, driver)) in enumerate(zip(axes, drivers.items(), strict=True)):
        x, y = (local if driver == "circulation" else scalars)[name], totals[name]
        ax.axhline(0, color=style.INK, lw=0.5)
        for kept, colour in ((~explained, maps.MASKED), (explained, words.driver_colour(driver))):
            ax.plot(x[kept], y[kept], "o", color=colour, ms=2, mew=0, alpha=0.75)
        ax.set_xlabel(_value_label(name, driver))
        ax.locator_params(nbins=5, integer=name == "year")
        if position % columns == 0:
            ax.set_ylabel("SHAP value (log-odds)")
        rho = x.rank().corr(y.rank()) if min(x.nunique(), y.nunique()) > 1 else np.nan
        titles.append(f"{words.feature_label(name)}, \N{GREEK SMALL LETTER RHO} = {number(rho)}")
    for is_field in (True, False):
        group = [
            ax
            for ax, d in zip(axes, drivers.values(), strict=True)
            if (d == "circulation") == is_field
        ]
        for ax in group[1:]:
            ax.sharey(group[0])
            ax.autoscale(axis="y")
    style.title_panels(axes, titles)


def _value_label(feature: str, driver: str) -> str:
    if driver == "circulation":
        return "Local anomaly (s.d.)"
    if feature.startswith("swvl") or feature == "yesterday":
        return "Anomaly (s.d.)"
    if feature.startswith(("spi", "spei")):
        return "Index (s.d.; dry to wet)"
    return {"co2": "Concentration (ppm)", "year": "Year"}.get(feature, "Value")


def check_blocks(cases: Sequence[CaseResults]) -> list[Block]:
    """Return what each check of the explanation means, and a row of values for each case."""
    checks = pd.concat([case.table("checks") for case in cases])
    if checks.empty:
        return []
    rows = [
        {"Site": site, "Variant": variant}
        | {
            _check_name(row.check): number(row.value) + ("" if row.passed else " (FAILED)")
            for row in of_case.itertuples()
        }
        for (site, variant), of_case in checks.groupby(["site", "variant"], sort=False)
    ]
    caption = " ".join(
        f"{_check_name(row.check)} is {row.meaning}, and passes up to {row.limit:g}."
        for row in checks.drop_duplicates(["check", "meaning"]).itertuples()
    )
    return [
        "An explanation should add up to the prediction, depend on what the networks learnt, and "
        "not hang on the method of explaining.",
        Table(pd.DataFrame(rows), caption, labels=2),
    ]


def failed_checks(cases: Sequence[CaseResults]) -> Iterator[tuple[str, str]]:
    """Yield a headline and its detail for each check that any of a site's variants fails."""
    checks = pd.concat([case.table("checks") for case in cases])
    if checks.empty:
        return
    for check, rows in checks[~checks["passed"].astype(bool)].groupby("check", sort=False):
        first = rows.iloc[0]
        values = listed(f"{number(row.value)} in “{row.variant}”" for row in rows.itertuples())
        detail = f"{words.capitalised(first['meaning'])} is {values}, above {first['limit']:g}."
        if check == "completeness":
            detail += " Raise the explainer's draws or steps, or use exact-shapley."
        yield f"The explanation fails a check: {_check_name(str(check)).lower()}.", detail


def _check_name(check: str) -> str:
    return words.capitalised(check.replace("_", " "))
