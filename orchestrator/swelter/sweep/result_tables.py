"""The schemas of the tables that set any kind's variants side by side."""

from swelter.tables import case_columns, flag, number, schema, text

_PLACE = {
    "site": text("The site, if the kind of study has sites", optional=True),
    "region": text("Or else the region", optional=True),
}
_QUANTITY = text(
    "For attribution, each driver's degrees on the latest decade's extreme days (without degrees, "
    "`share_<driver>` in percent) and `auc`. For extremes, those of `extremes.csv`. For forecasts, "
    "the blend's `rmse_lead<n>` and `skill_lead<n>`"
)

SCHEMAS = {
    "variants": schema(
        "How each variant relates to the base, with a row for each combination of a sweep.",
        {
            "variant": text("The variant. Combinations that are the same study share one"),
            "role": text("Where it comes from", "base", "variant", "control", "sweep"),
            "other_question": text("The settings in which it asks another question", empty=True),
            "climate_model": text("The climate-model run that it studies", empty=True),
            "<factor>": text("The label of its level", empty=True),
        },
    ),
    "sweep": schema(
        "The estimates of each combination of a sweep that has results.",
        {
            **_PLACE,
            "variant": text("The variant"),
            "<factor>": text("The label of its level"),
            "quantity": _QUANTITY,
            "value": number("The estimate"),
            "low": number("The lower end of its interval"),
            "high": number("The upper end"),
        },
    ),
    "choices": schema(
        "How much each factor of a sweep moves each quantity that is finite throughout.",
        {
            **_PLACE,
            "quantity": text("As in `sweep.csv`"),
            "factor": text("The key under `sweep`"),
            "share": number("The part of the quantity's variance that it explains", 0, 1),
            "low": number("The least mean of its levels"),
            "high": number("The greatest"),
            "low_level": text("The level with the least"),
            "high_level": text("The level with the greatest"),
            "same_question_share": number(
                "`share` among the combinations that ask the base's question, as the report has it",
                0,
                1,
            ),
        },
    ),
}

EVENT = schema(
    "An event by each variant, from `swelter event STUDY`.",
    {
        **case_columns("site"),
        "quantity": text("As in one model's case study"),
        "value": number("The estimate"),
        "low": number("The lower end of its interval"),
        "high": number("The upper end"),
        "reliable": flag("Whether the model has the skill to be interpreted"),
    },
)
