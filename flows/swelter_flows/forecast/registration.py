"""What one region and variant of a forecast study puts into the registry."""

from swelter.forecasting.results import Results
from swelter.forecasting.study import BLEND, ForecastStudy
from swelter.registry.records import Run, RunToRegister
from swelter.util.years import format_years
from swelter_flows.engine.stages import Case, Stored


def record_of(case: Case, study: ForecastStudy, scored: Stored) -> RunToRegister:
    """Return the case's run, with a model for each forecaster and a child for each reservoir."""
    prefix = f"{study.name}.{case.place}.{case.variant}"
    names = [BLEND, *(forecaster.name for forecaster in study.forecasters)]
    results = Results(scored / "tables")
    skill, valid = results.table("skill"), results.table("forecasts")["valid"]
    parent = Run(
        f"{case.place}.{case.variant}",
        params=study.model_dump(mode="json", exclude={"data"}),
        metrics={
            f"{score}.{row.model}.lead{row.lead}": getattr(row, score)
            for row in skill[skill["model"].isin(names)].itertuples()
            for score in ("rmse", "rmse_extreme", "skill", "interval_coverage")
        },
        tags={
            "swelter.kind": study.kind,
            "swelter.region": case.place,
            "swelter.variant": case.variant,
            "swelter.first_day": f"{study.years.train[0]}-01-01",
            "swelter.last_day": f"{valid.max():%Y-%m-%d}",
            "swelter.test_years": format_years(study.years.test),
        },
        files={path.name: path for path in sorted((scored / "tables").iterdir())},
        models={name: scored / "models" / name for name in names},
        versions={name: (f"{prefix}.{name}", "forecaster") for name in names},
    )
    members = [
        Run(
            f"{name} member {path.stem}",
            tags={"swelter.member": path.stem},
            files={path.name: path},
            versions={path.name: (f"{prefix}.{name}.members", "reservoir")},
        )
        for name in names
        for path in sorted((scored / "members" / name).glob("*"), key=lambda path: int(path.stem))
    ]
    return RunToRegister(study.name, scored.digest, parent, members)
