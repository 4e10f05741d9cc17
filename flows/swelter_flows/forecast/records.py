"""What one region and variant of a forecast study puts into the registry."""

from swelter.forecasting.results import Results
from swelter.registry.records import Record, Run
from swelter.study.blocks import spell_years
from swelter.study.forecast import BLEND, ForecastStudy
from swelter_flows.stages import Cell, Stored


def record_of(cell: Cell, study: ForecastStudy, scored: Stored) -> Record:
    """Return the cell's run, with a model for each forecaster and a child for each reservoir."""
    prefix = f"{study.name}.{cell.place}.{cell.variant}"
    names = [BLEND, *(forecaster.name for forecaster in study.forecasters)]
    results = Results(scored / "tables")
    skill, valid = results.table("skill"), results.table("forecasts")["valid"]
    parent = Run(
        f"{cell.place}.{cell.variant}",
        params=study.model_dump(mode="json", exclude={"data"}),
        metrics={
            f"{score}.{row.model}.lead{row.lead}": getattr(row, score)
            for row in skill[skill["model"].isin(names)].itertuples()
            for score in ("rmse", "rmse_extreme", "skill", "interval_coverage")
        },
        tags={
            "swelter.kind": study.kind,
            "swelter.region": cell.place,
            "swelter.variant": cell.variant,
            "swelter.first_day": f"{study.years.train[0]}-01-01",
            "swelter.last_day": f"{valid.max():%Y-%m-%d}",
            "swelter.test_years": spell_years(study.years.test),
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
    return Record(study.name, scored.digest, parent, members)
