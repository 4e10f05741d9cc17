"""The schemas of the tables that a forecast study and its record publish."""

from pandera.pandas import Column, DataFrameSchema

from swelter.forecast.scoring.skill import FORTNIGHT_SCORES
from swelter.tables import case_columns, day, flag, integer, number, schema, text

_CASE = case_columns("region")
_LEAD = integer("Weeks ahead. Lead 1 begins on the day of issue")
_MODEL = text("`blend`, a forecaster or an outside forecast")
_ROW = _CASE | {"lead": _LEAD, "model": _MODEL}


def _chance(description: str) -> Column:
    return number(description, 0, 1, optional=True)


def _share(description: str) -> Column:
    return number(description, 0, 1)


_FORECAST = _ROW | {
    "issued": day("The day of issue"),
    "valid": day("The week's first day"),
    "lat": number("A grid cell's latitude, in the record", optional=True),
    "lon": number("Its longitude", optional=True),
    "forecast": number(
        "The week's mean less `normal`, in K. A grid's row is the mean of its cells"
    ),
    "lower": number("The interval's lower end, likewise"),
    "upper": number("Its upper end"),
    "observed": number("What came, likewise", optional=True),
    "<column>_temperature": number("Each of those four in °C"),
    "normal": number("The trend, the harmonics and their drift, in °C"),
    "cold": number("The residual below which the week is extreme"),
    "warm": number("The residual above which it is"),
    "p_below": _chance("The probability of the coldest third"),
    "p_normal": _chance("That of the middle third"),
    "p_above": _chance("That of the warmest third"),
    "p_hot": _chance("That of the warmest tenth"),
    "below": number("The residual at which the coldest third ends", optional=True),
    "above": number("That at which the warmest third begins", optional=True),
    "hot": number("That at which the warmest tenth begins", optional=True),
    "crps": number("The continuous ranked probability score, in K", optional=True),
    "p_<event>": _chance("The probability of each of the `events`"),
    "usual_<event>": _chance("That from the normal and the season alone"),
    "came_<event>": _chance("1 if it came"),
    "fortnight_<column>": number("In the row of lead 3: that column for the mean of weeks 3 and 4"),
    "issued_<outside>": day("The issue of an outside forecast that was used", empty=True),
    "status_<outside>": text("Its state", "current", "late", "missing", "unused", empty=True),
    "rmse": number("On a grid, the cells' RMSE in that week", optional=True),
    "climatology_rmse": number("That of climatology", optional=True),
}
_ISSUED = _FORECAST | {
    "data_until": day("The last day of temperature that was used", optional=True, empty=True),
    "place": text(
        "The region, or for a grid or a lone series the study", optional=True, empty=True
    ),
    "variable": text("The response's", optional=True, empty=True),
    "event_<event>": text("Each event's definition", empty=True),
    "level": _chance("The interval's coverage"),
    "skill": number(
        "That of test forecasts in the same season, with the same inputs", optional=True
    ),
    "skilful": flag("The verdict of `skill.csv`", optional=True, empty=True),
    "skilful_share": _chance("On a grid, the share of cells with skill"),
}
_SCORES = {
    "rmse": number("In K. A grid's scores are the means of its cells'", 0),
    "rmse_extreme": number("Over the weeks that turned out extreme", 0),
    "interval_coverage": _share("The share of weeks inside their interval"),
    "crps": number("The error of the whole distribution, in K", optional=True),
    "rpss": number("The tercile probabilities' skill against a third for each"),
    "hot_brier_skill": number("The skill of `p_hot` against a tenth"),
    "brier_skill_<event>": number("Each event's, against its usual probability", high=1),
    "rmse_tails": number("The error weighted to the tails (Taggart 2022)", 0),
    "bias": number("The mean of forecast less observed"),
    "climatology_rmse": number("The RMSE of `normal`", 0),
    "skill": number("1 - `rmse` / `climatology_rmse`", high=1),
    "skill_low": number("The lower end of its 90% block-bootstrap interval"),
    "skill_high": number("The upper end"),
    "p_value": _share("The share of resamples without skill"),
    "interval_width": number("In K", 0),
    "coverage_<weeks>": _share("Coverage in `extreme` weeks, and in `djf`, `mam`, `jja` and `son`"),
    "weeks": integer("The number scored"),
    "extreme_weeks": integer("The number that were extreme"),
}
_OUTSIDE = _ROW | {"outside": text("The outside forecast")} | _SCORES
_FORTNIGHT = _CASE | {
    "model": _MODEL,
    "outside": text("If given, the weeks are those it covers", optional=True, empty=True),
    **{name: _SCORES[name] for name in FORTNIGHT_SCORES},
}
_RECORDED = _ISSUED | {
    "version": integer("The registered model's version"),
    "recorded": text("When it was written down, in UTC"),
}
_RETRACTION = {
    "retracted": text("When it was retracted", empty=True),
    "reason": text("Why", empty=True),
}
_SCORED = {
    "late": flag("Whether it was recorded after its week had ended"),
    "superseded": flag("Whether a better one for that day was recorded in time"),
    "scored": flag("Whether it counts in the scores"),
}

SCHEMAS: dict[str, DataFrameSchema] = {
    "forecasts": schema("Each model's forecast of each test week at each lead.", _FORECAST),
    "pairs": schema(
        "Two levels of a factor, or two variants, compared on the same weeks.",
        {
            "region": text("The region, or `all` together"),
            "lead": text("The lead, or `all` together"),
            "factor": text("The key under `sweep`, or `variant`"),
            "level": text("One level"),
            "against": text("The other"),
            "difference": number("The RMSE of `level` less that of `against`, in K"),
            "low": number("The lower end of its 90% interval over weeks and seeds"),
            "high": number("The upper end"),
            "p_value": _share("Two-sided, by the test of Diebold and Mariano"),
            "seed_spread": number("The standard deviation of one run's RMSE over the seeds", 0),
            "weeks": integer("The number that both forecast"),
            "seeds": integer("The number that both were run with"),
            "differs": flag("Whether it counts, at a false discovery rate of 5%"),
        },
    ),
    "bulletin": schema("The blend's latest issue, as `swelter predict` gives it.", _ISSUED),
    "skill": schema(
        "Each model's scores at each lead, over the test years.",
        _ROW | _SCORES | {"skilful": flag("Whether skill is shown", optional=True)},
    ),
    "outside": schema(
        "Every model's scores on the weeks that an outside forecast covers, from its issues. "
        "The model `NAME` is that forecast corrected, and `NAME-raw` as it came.",
        _OUTSIDE,
    ),
    "fortnight": schema("The scores for the mean of weeks 3 and 4.", _FORTNIGHT),
    "reliability": schema(
        "How often each event followed each tenth of its forecast probability.",
        _ROW
        | {
            "event": text("`below`, `normal`, `above`, `hot` or one of the `events`"),
            "bin": _share("The lower edge of ten points of probability"),
            "probability": _share("The mean forecast in it"),
            "frequency": _share("How often the event came"),
            "count": integer("The number of forecasts, each cell of a grid being one"),
        },
    ),
    "importance": schema(
        "The groups of predictors, ranked for each forecaster and lead.",
        _ROW
        | {
            "group": integer("The group's number"),
            "features": text("Its predictors, such as `g500.arctic.pc3`, joined by `;`"),
            "importance": number("The rise in validation RMSE when it is permuted, in K"),
            "rank": integer("1 is the most important"),
            "selected": flag("Whether the forecaster keeps it"),
        },
    ),
    "selection": schema(
        "The RMSE for each number of groups that was tried.",
        _ROW
        | {
            "groups": integer("The number of groups"),
            "predictors": integer("The number of predictors in them"),
            "rmse": number("In K, on the years that judge the selection", 0),
            "climatology_rmse": number("That of climatology", 0),
            "selected": flag("Whether this number was chosen"),
        },
    ),
    "models": schema(
        "Each forecaster's part in the blend.",
        _ROW
        | {
            "blend_weight": number("Its weight", 0, 1 + 1e-9),
            "predictors": integer("The number that it uses"),
            "settings": text("Its tuned options", empty=True),
        },
    ),
    "trials": schema(
        "The tuning trials that were not pruned.",
        _ROW
        | {
            "trial": integer("The trial's number"),
            "rmse": number("In K, over the rolling-origin folds", 0),
            "settings": text("The options tried"),
        },
    ),
    "notes": schema(
        "Gaps in the data, and the like.",
        _CASE
        | {
            "note": text("A sentence"),
            "caution": flag("Whether it changes how to read the results"),
        },
    ),
    "record/issued": schema("Every forecast that was recorded. It only grows.", _RECORDED),
    "record/retracted": schema(
        "Every retraction. It only grows.",
        _CASE | {name: _RECORDED[name] for name in ("model", "issued", "recorded")} | _RETRACTION,
    ),
    "record/forecasts": schema(
        "`issued.csv` with its retractions and observations.", _RECORDED | _RETRACTION | _SCORED
    ),
    "record/latest": schema(
        "Its rows for each region's last blend that stands.", _RECORDED | _RETRACTION | _SCORED
    ),
    "record/skill": schema("The scores of the recorded forecasts.", _ROW | _SCORES),
    "record/outside": schema(
        "Those of outside forecasts and the blend, on shared weeks.", _OUTSIDE
    ),
    "record/fortnight": schema("Those for the mean of weeks 3 and 4.", _FORTNIGHT),
}
