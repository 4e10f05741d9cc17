"""The schemas of the tables that attribution studies, events and comparisons publish."""

from swelter.tables import case_columns, day, flag, integer, number, schema, text

CASE = case_columns("site")
INTERVAL = {
    "low": number("The lower end of its 90% interval"),
    "high": number("The upper end"),
}
QUANTITY = text("`anomaly`, a driver, or `unexplained`")
STATUSES = ("holds", "unclear", "reversed", "withheld")
VERDICTS = ("robust", "supported", "fragile", "inconclusive", "contradicted", "withheld")

DEGREES = {
    "degrees": schema(
        "Each studied day that has its target and every input: its anomaly, and the "
        "[parts](methods.md#degrees) that add up to it, in °C. A driver that the study lacks is 0.",
        {
            **CASE,
            "date": day("The day"),
            "anomaly": number("From the reference years' normal"),
            "circulation": number("The circulation's part"),
            "land": number("The soil's part"),
            "forcing": number("Warming's part"),
            "<driver>": number("The part of each of your drivers"),
            "unexplained": number("The rest"),
        },
    ),
    "decades": schema(
        "The mean anomaly and its parts in each decade, counted back from the last year.",
        {
            **CASE,
            "years": text("The decade"),
            "days": text("Which of its days", "all", "extreme"),
            "count": integer("How many"),
            "quantity": QUANTITY,
            "value": number("In °C"),
            **INTERVAL,
            "true_value": number("The planted value, on synthetic data"),
        },
    ),
    "event": schema(
        "From `swelter event`: means over the observed days. A model without degrees gives only "
        "the anomaly.",
        {"quantity": QUANTITY, "value": number("In °C"), **INTERVAL},
    ),
    "extremes": schema(
        "From `swelter event`, if the forcing is `gmst`: [how rare the event was](extremes.md).",
        {
            "against": text("What the event is rated against", optional=True),
            "quantity": text("Magnitude, return period, probability ratio or change in intensity"),
            "value": number("In °C, in years, or a ratio"),
            "low": number("The lower end of its 95% interval"),
            "high": number("The upper end"),
        },
    ),
}

CLASSIFIER = {
    "days": schema(
        "Each day that was not dropped.",
        {
            **CASE,
            "date": day("The day"),
            "split": text("Its year's use", "train", "validation", "test"),
            "threshold": number("In °C"),
            "extreme": integer("1 beyond the threshold, else 0"),
            "probability": number("The members' mean", 0, 1),
            "calibrated_probability": number("The same, calibrated on the validation years", 0, 1),
            "<input>": number(
                "The target, such as `tasmax`, in °C; `tasmax_anomaly` in standard deviations; "
                "and each scalar input before its scaling"
            ),
            "logistic_probability": number("The baseline's", 0, 1),
            "persistence_probability": number("From the latest known anomaly", 0, 1),
            "explained": integer("1 on the days that the shares rest on"),
        },
    ),
    "skill": schema(
        "Scores on the test days. A grid gives only `auc`, as the mean over its cells.",
        {
            **CASE,
            "model": text("Whose scores", "ensemble", "logistic", "persistence"),
            "coverage": integer("Percent of days, [most confident first](methods.md#shares)"),
            "days": integer("Their number", optional=True, empty=True),
            "auc": number("The area under the ROC curve", 0, 1),
            "balanced_accuracy": number("The mean of the next two", 0, 1, optional=True),
            "extreme_accuracy": number("On extreme days", 0, 1, optional=True),
            "non_extreme_accuracy": number("On the others", 0, 1, optional=True),
            "tp": integer("Hits", optional=True, empty=True),
            "fp": integer("False alarms", optional=True, empty=True),
            "tn": integer("Correct rejections", optional=True, empty=True),
            "fn": integer("Misses", optional=True, empty=True),
            "brier_skill": number("Against the days' own rate of extremes", optional=True),
            "auc_gain": number("The ensemble's lead, at coverage 100", optional=True),
            "auc_<end>": number(
                "90% intervals at coverage 100: `auc_low, auc_high, auc_gain_low, auc_gain_high`"
            ),
        },
    ),
    "shares": schema(
        "[Shares](report.md#shares) in percent, empty if no test day is called extreme. A grid "
        "gives only `share`, as the mean over its cells.",
        {
            **CASE,
            "level": text("What is named", "driver", "feature"),
            "name": text("The driver or input"),
            "share": number("The members' mean"),
            "sem": number("Its standard error over members", optional=True),
            "low": number("The lower end of its 90% interval", optional=True),
            "high": number("The upper end", optional=True),
            "driver": text("An input's driver", optional=True, empty=True),
            "signed_share": number("Without absolute values", optional=True),
            "all_days_share": number("Over all test days", optional=True),
            "pooled_share": number("With a driver's inputs summed first", optional=True),
            "true_share": number("The planted share, on synthetic data", optional=True),
            "days": integer("The days that it rests on", optional=True, empty=True),
        },
    ),
    "members": schema(
        "Each member of the ensemble.",
        {
            **CASE,
            "member": integer("From 0"),
            "auc": number("On the test days", 0, 1),
            "share.<driver>": number("In percent"),
        },
    ),
    "trials": schema(
        "Each tuning trial.",
        {
            **CASE,
            "trial": integer("From 0"),
            "score": number("Empty if it was pruned"),
            "<setting>": number("The training settings"),
        },
    ),
    "checks": schema(
        "The [checks of an explanation](methods.md#checks-of-an-explanation).",
        {
            **CASE,
            "check": text("Its name"),
            "value": number("What was measured"),
            "limit": number("The most that passes"),
            "passed": flag("Whether it did"),
            "meaning": text("The value in words"),
        },
    ),
}

CLAIMS = {
    "claims": schema(
        "Each [claim](methods.md#verdicts) in each variant.",
        {
            **CASE,
            "claim": text("In words"),
            "margin": number("Above zero if it is true"),
            **INTERVAL,
            "unit": text("The margin's", empty=True),
            "status": text("What the interval says", *STATUSES),
            "reason": text("Why"),
        },
    ),
    "cell_claims": schema(
        "In place of claims and verdicts, for a grid.",
        {
            **CASE,
            "claim": text("In words"),
            **{status: integer("The cells with this status") for status in STATUSES},
        },
    ),
    "verdicts": schema(
        "Each claim, [judged over a site's variants](methods.md#verdicts).",
        {
            "site": CASE["site"],
            "claim": text("In words"),
            "verdict": text("The judgement", *VERDICTS),
            "broken_by": text("The variants that make it fragile", empty=True),
            "evidence": text("In words"),
        },
    ),
    "agreement": schema(
        "Each further variant beside its site's first.",
        {
            **CASE,
            "against": text("The first variant"),
            "rank_correlation": number("Between the shares of common features"),
            "map_correlation": number("Between mean absolute SHAP maps"),
            "largest_difference": number("Between pooled driver shares, in points"),
        },
    ),
}

DATA = {
    "thresholds": schema(
        "The target's climatology by calendar day, in °C.",
        {
            **CASE,
            "month": integer("1 to 12"),
            "day": integer("The day of the month"),
            "raw_mean": number("Over the reference years"),
            "mean": number("Smoothed: the normal"),
            "sd": number("The smoothed standard deviation"),
            "raw_threshold": number("The percentile of the 5-day window"),
            "threshold": number("Smoothed"),
        },
    ),
    "counts": schema(
        "Each year's season.",
        {
            **CASE,
            "year": integer("The year that it ends in"),
            "reference": integer("1 for a reference year, else 0"),
            "days": integer("Days with a target"),
            "extremes": integer("Extreme days"),
        },
    ),
    "gaps": schema(
        "The seasons in which a variable has gaps.",
        {
            **CASE,
            "variable": text("The target or an input"),
            "year": integer("The season's"),
            "missing": integer("Days without it"),
        },
    ),
    "notes": schema(
        "The report's remarks on the data.",
        {**CASE, "topic": text("A keyword"), "note": text("The remark")},
    ),
    "correlations": schema(
        "Drought indices beside soil moisture, where the data have both.",
        {
            **CASE,
            "index": text("The drought index", "spi", "spei"),
            "days": integer("Its time scale"),
            "layer": text("The soil layer"),
            "correlation": number("Spearman's"),
            "sample_days": integer("Days with both"),
        },
    ),
}

SCHEMAS = DEGREES | CLASSIFIER | CLAIMS | DATA
