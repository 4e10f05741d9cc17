"""Case studies and comparisons, from registered attribution models. Nothing is trained."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from swelter.attribution.agreement import write_robustness
from swelter.attribution.case_study import case_study
from swelter.attribution.model import Ensemble
from swelter.attribution.results import Results
from swelter.errors import RegistryError
from swelter.registry.reading import run_folder
from swelter.report.attribution import write_comparison, write_event
from swelter.saved import verify
from swelter.study.given import Given
from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.models import load_model
from swelter_flows.publishing import check_folder, publish


def event(
    model: str,
    start: date | str,
    end: date | str,
    *,
    data: Given = None,
    out: str | Path | None = None,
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
        By default ``results/<model>.<start>``. It also gets ``event.nc`` and the figure.
    """
    ensemble = load_model(model)
    if not isinstance(ensemble, Ensemble):
        raise RegistryError(f"{model} is a forecast model. Name an attribution ensemble.")
    name = f"{ensemble.study.name}.{ensemble.site}.{ensemble.variant}"
    values = case_study(ensemble, start, end, data).assign_attrs(model=model)
    folder = Path(out or Path("results", f"{name}.{values.indexes['time'][0]:%Y-%m-%d}"))
    with _results_folder(folder) as draft:
        values.to_netcdf(draft / "event.nc")
        page = write_event(draft)
    return folder.absolute() / page.name


def compare(models: Sequence[str], *, out: str | Path = "results/comparison") -> Results:
    """Set registered attribution runs side by side, and judge each claim over them.

    ``models`` are references as for `event`. Runs of the same site are treated as its variants,
    the first as its base. The folder gets ``comparison.html`` and the joined result files.
    """
    runs = dict(map(run_folder, models))
    facts = {version: verify(folder) for version, folder in runs.items()}
    for version, about in facts.items():
        if about["kind"] != "attribution-results":
            raise RegistryError(f"{version} is not an attribution model. Name only ensembles.")
    uses = Counter((about["site"], about["variant"]) for about in facts.values())

    with _results_folder(Path(out)) as draft, tempfile.TemporaryDirectory() as scratch:
        parts = [Path(scratch, str(number)) for number in range(len(runs))]
        (draft / "shap").mkdir()
        for part, (version, folder) in zip(parts, runs.items(), strict=True):
            site, variant = facts[version]["site"], facts[version]["variant"]
            study, number = version.partition(".")[0], version.rpartition("/")[2]
            label = variant if uses[site, variant] == 1 else f"{variant} of {study} v{number}"
            own = [folder / name for name in facts[version]["files"] if name.endswith(".csv")]
            write_tables({p.stem: read_table(p) for p in own}, part, site=site, variant=label)
            shap = Results(folder).shap_path(site, variant)
            shutil.copyfile(shap, Results(draft).shap_path(site, label))
        join_tables(parts, draft)
        write_robustness(Results(draft))
        write_comparison(draft)
    return Results(Path(out).absolute())


@contextmanager
def _results_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files replace those of an earlier result in ``out``."""
    check_folder(out)
    with tempfile.TemporaryDirectory() as draft:
        yield Path(draft)
        publish(sorted(Path(draft).iterdir()), out)
