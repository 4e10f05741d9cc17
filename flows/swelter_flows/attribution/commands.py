"""Case studies and comparisons, from registered attribution models. Nothing is trained."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from swelter.attribution.case_study import case_study
from swelter.attribution.explain.agreement import write_robustness
from swelter.attribution.model import Ensemble
from swelter.attribution.report import write_comparison, write_event
from swelter.attribution.report.findings import RECORD_FAULTS
from swelter.climate.calendar import as_day
from swelter.errors import RegistryError
from swelter.registry import tags
from swelter.registry.reading import results_folder
from swelter.results import Results
from swelter.saved import verify
from swelter.study.new_data import DataOverride, with_data
from swelter.tables import join_tables, write_tables
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.models import load_version, version_of
from swelter_flows.api.screening import InputCheck, refuse_senders_downloads
from swelter_flows.engine.output import check_folder, publish


@numpy_reductions()
def event(
    model: str,
    start: date | str,
    end: date | str,
    *,
    data: DataOverride = None,
    out: str | Path | None = None,
    trust_data: bool = False,
) -> Path:
    """Explain some days with a registered ensemble, and return the page of the case study.

    Parameters
    ----------
    model
        ``NAME`` for the champion, ``NAME@ALIAS`` or ``NAME/VERSION``.
    start, end
        The first and the last day.
    data
        Other data than the model was trained on: see `Ensemble.predict`.
    out
        By default ``results/<model>.<start>``. It also gets ``event.csv``, ``event.nc``, figures.
    trust_data
        Answer even from data that are far beyond the limits of the training data.
    """
    version = _ensemble(model)
    ensemble: Ensemble = load_version(version)
    study = with_data(ensemble.study, data, ensemble.variant)
    needs = ensemble.requests(as_day(start), as_day(end), observed=True)
    refuse_senders_downloads(version, ensemble.study, study, needs)
    if not trust_data:
        InputCheck().check(version, ensemble.study, study, needs)
    studied = case_study(ensemble, start, end, data)
    values = studied.values.assign_attrs(model=model)
    if warning := version.tags.get(tags.SKILL_WARNING):
        values.attrs["skill_warning"] = warning
    notes = Results(results_folder(version)).table("notes")
    values.attrs |= dict(notes[notes["topic"].isin(RECORD_FAULTS)][["topic", "note"]].to_numpy())
    folder = Path(out or Path("results", f"{ensemble.name}.{values.indexes['time'][0]:%Y-%m-%d}"))
    with _published_in(folder, "event") as draft:
        values.to_netcdf(draft / "event.nc")
        write_tables(studied.tables, draft)
        page = write_event(draft)
    return folder.absolute() / page.name


@numpy_reductions()
def compare(models: Sequence[str], *, out: str | Path = "results/comparison") -> Results:
    """Set registered attribution runs side by side, and judge each claim over them.

    ``models`` are references as for `event`. Runs of the same site are treated as its variants,
    the first as its base. The folder gets ``comparison.html`` and the joined result files.
    """
    folders = {
        f"{each.name}/{each.version}": results_folder(each) for each in map(_ensemble, models)
    }
    runs = {version: (Results(folder), verify(folder)) for version, folder in folders.items()}
    uses = Counter((facts["site"], facts["variant"]) for _, facts in runs.values())

    with _published_in(Path(out), "compare") as draft, tempfile.TemporaryDirectory() as scratch:
        parts = [Path(scratch, str(number)) for number in range(len(runs))]
        (draft / "shap").mkdir()
        for part, (version, (results, facts)) in zip(parts, runs.items(), strict=True):
            site, variant = facts["site"], facts["variant"]
            study, number = version.partition(".")[0], version.rpartition("/")[2]
            label = variant if uses[site, variant] == 1 else f"{variant} of {study} v{number}"
            names = [Path(name).stem for name in facts["files"] if name.endswith(".csv")]
            write_tables(
                {name: results.table(name) for name in names}, part, site=site, variant=label
            )
            shutil.copyfile(results.shap_path(site, variant), Results(draft).shap_path(site, label))
        join_tables(parts, draft)
        write_robustness(Results(draft))
        write_comparison(draft)
    return Results(Path(out).absolute())


def _ensemble(model: str) -> Any:
    version = version_of(model)
    if version.tags.get(tags.ROLE) != "ensemble":
        raise RegistryError(
            f"{model} is not an attribution ensemble.", "`swelter models list` shows those."
        )
    return version


@contextmanager
def _published_in(out: Path, command: str) -> Iterator[Path]:
    """Yield a scratch folder, whose files replace those of an earlier result in ``out``."""
    check_folder(out, command)
    with tempfile.TemporaryDirectory() as draft:
        yield Path(draft)
        publish(sorted(Path(draft).iterdir()), out, command)
