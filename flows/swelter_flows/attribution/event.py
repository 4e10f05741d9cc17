"""The files of ``swelter event`` for a registered model of a site or a grid."""

from datetime import date
from pathlib import Path
from typing import Any

from swelter.attribution.case_study import CaseStudy, case_study
from swelter.attribution.grid.event import grid_case_study
from swelter.attribution.grid.model import GridModel
from swelter.attribution.model import Ensemble
from swelter.attribution.report import write_event
from swelter.attribution.report.findings import RECORD_FAULTS
from swelter.registry import tags
from swelter.registry.reading import results_folder
from swelter.results import Results
from swelter.study.new_data import DataOverride
from swelter.tables import write_tables


def explain_event(
    version: Any, model: Ensemble | GridModel, start: date, end: date, data: DataOverride
) -> CaseStudy:
    """Explain some days at a site, or in every cell of a grid, with the warnings of its run."""
    if isinstance(model, GridModel):
        studied = grid_case_study(model, start, end, data)
    else:
        studied = case_study(model, start, end, data)
    about = studied.values.attrs
    if warning := version.tags.get(tags.SKILL_WARNING):
        about["skill_warning"] = warning
    notes = Results(results_folder(version)).table("notes")
    about |= dict(notes[notes["topic"].isin(RECORD_FAULTS)][["topic", "note"]].to_numpy())
    if (notes["topic"] == "synthetic").any() and data is None:
        about["synthetic"] = 1
    return studied


def write_case_study(
    reference: str,
    version: Any,
    model: Ensemble | GridModel,
    start: date,
    end: date,
    data: DataOverride,
    folder: Path,
) -> Path:
    """Write ``event.nc``, the tables and the page that explain some days, and return the page."""
    studied = explain_event(version, model, start, end, data)
    studied.values.assign_attrs(model=reference).to_netcdf(folder / "event.nc")
    write_tables(studied.tables, folder)
    return write_event(folder)
