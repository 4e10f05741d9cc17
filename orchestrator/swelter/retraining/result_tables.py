"""The schema of the table that ``swelter retrain`` adds to its results."""

from swelter.tables import integer, number, schema, text

SCHEMAS = {
    "decisions": schema(
        "From `swelter retrain`: the [decision](registry.md#retrain) on each new version.",
        {
            "name": text("The model's registered name"),
            "outcome": text("The decision", "first", "promoted", "rejected", "unchanged"),
            "champion": integer("The version that is served afterwards"),
            "challenger": integer("The new version"),
            "against": integer("The version that it was compared with", empty=True),
            "gain_estimate": number("By how much the new version is better", optional=True),
            "gain_<end>": number("Its 90% interval: `gain_low`, `gain_high`"),
            "reasons": text("In words", empty=True),
        },
    )
}
