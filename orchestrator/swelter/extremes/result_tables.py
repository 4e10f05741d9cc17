"""The tables that an extremes study publishes."""

from pandera.pandas import Column, DataFrameSchema

from swelter.tables import case_columns, day, flag, integer, number, schema, text

_CASE = case_columns("site")
_EFFECTS = ("probability_ratio", "intensity_change")


def _estimate(what: str) -> dict[str, Column]:
    return {
        "value": number(what),
        "low": number("The lower bound of its 95% interval"),
        "high": number("The upper bound"),
    }


_NUMBERS = _estimate("In the target's units; a return period in years. It may be `inf`")

SCHEMAS: dict[str, DataFrameSchema] = {
    "extremes": schema(
        "The event's numbers, from each variant's own data.",
        _CASE | {"quantity": text("Which", "magnitude", "return_period", *_EFFECTS)} | _NUMBERS,
    ),
    "warmer": schema(
        "The event in warmer worlds, against its own year, by the record's straight line.",
        _CASE
        | {
            "warming": number("°C above the cooler climate"),
            "quantity": text("Which", "return_period", *_EFFECTS),
        }
        | _NUMBERS,
    ),
    "synthesis": schema(
        "Datasets and climate models combined, under the first variant that reads the event.",
        _CASE
        | {
            "evidence": text("What is combined", "observations", "models", "all"),
            "quantity": text("Which", *_EFFECTS),
        }
        | _NUMBERS
        | {
            "variants": text("Those that count"),
            "left_out": text("Those that do not, and why", empty=True),
        },
    ),
    "years": schema(
        "Each year's extreme.",
        _CASE
        | {
            "year": integer("The year"),
            "value": number("Its extreme"),
            "start": day("The spell's first day", empty=True),
            "end": day("Its last day", empty=True),
            "interpolated": integer("How many of its days had no value"),
            "gap_error": number("The error that the year's gaps cause in complete years", 0),
            "left_out": text("Why the year is not fitted", empty=True),
            "gmst": number("The smoothed global mean"),
            "<covariate>": number("Each further covariate"),
            "adjusted": number("The value, moved into the event's climate"),
            "return_period": number("That of its rank", 1),
            "expected": number("What the fit expects of that rank"),
            "expected_low": number("The lower bound of its 95% range"),
            "expected_high": number("The upper bound"),
        },
    ),
    "parameters": schema(
        "The distribution in the event's year. A cold tail's shape is that of the negated values.",
        _CASE
        | {"parameter": text("`location`, `scale`, `shape`, or `slope_` and a covariate")}
        | _estimate("Its value"),
    ),
    "return_levels": schema(
        "The level of each return period.",
        _CASE
        | {
            "climate": text("Whose", "event", "cooler"),
            "period": number("In years", 1),
        }
        | _estimate("The level"),
    ),
    "fits": schema(
        "What each fit rests on, and its checks.",
        _CASE
        | {
            "event": integer("The event's year"),
            "start": day("Its first day", empty=True),
            "end": day("Its last day", empty=True),
            "change": number("°C by which the cooler climate lies below that year"),
            "gmst": number("That year's smoothed global mean"),
            "years": integer("How many years are fitted"),
            "first_year": integer("The first"),
            "last_year": integer("The last"),
            "first_month": integer("The season's first month"),
            "last_month": integer("Its last"),
            "spacing": text("Of the series", "daily", "yearly"),
            "units": text("Of the series", empty=True),
            "model": flag("Whether it is a climate model's"),
            "observed_in": text("The variant whose return period it takes", empty=True),
            "failed_resamples": integer("Resamples that could not be fitted"),
            "anderson_darling": number("The distance of the years from the distribution"),
            "p_distribution": number("Its p-value", 0, 1),
            "autocorrelation": number("Of consecutive years' residuals"),
            "p_autocorrelation": number("Its p-value", 0, 1),
        },
    ),
    "notes": schema("The report's cautions.", _CASE | {"note": text("A sentence or two")}),
}
