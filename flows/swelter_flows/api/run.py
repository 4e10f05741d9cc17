"""Running and checking a study."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from swelter.errors import DataError, StudyError
from swelter.util.files import home
from swelter_flows.engine.output import check_folder
from swelter_flows.errors import full_disk_explained
from swelter_flows.servers.prefect import as_flow, prefect_server

if TYPE_CHECKING:
    from swelter.study.overlay import Overrides
    from swelter_flows.engine.job import Outcome

KINDS = ("attribution", "forecast")
WORKERS_IMPORT = {
    "attribution": ("swelter_flows.attribution.preparing", "swelter.attribution.training"),
    "forecast": ("swelter_flows.forecast.preparing", "swelter_flows.forecast.learning"),
}

log = logging.getLogger(__name__)


def run(
    study: str | Path,
    overrides: Overrides = (),
    out: str | Path | None = None,
    cluster: str | Path | None = None,
) -> Outcome:
    """Run or resume every site and variant of a study, and register what is new.

    Parameters
    ----------
    study
        The study file.
    overrides
        As ``--set``: ``["training.members=5"]`` or ``{"training.members": 5}``.
    out
        The results folder, by default ``results/<name>``.
    cluster
        Dask workers to compute on: ``local:N``, a scheduler's address, or a Slurm cluster file.
        By default ``SWELTER_CLUSTER``, and without that one process for each core.

    Raises
    ------
    swelter.errors.SwelterError
        If the study or its data are at fault. If only some sites or variants failed it is an
        `IncompleteError`, whose ``outcome`` has the results of the others.
    """
    return _start("run", study, overrides, out, cluster)


def check(study: str | Path, overrides: Overrides = ()) -> Outcome:
    """Validate a study and its data as `run` would, without training or downloading."""
    return _start("check", study, overrides, None, None)


def demo(
    kind: str = "attribution", overrides: Overrides = (), out: str | Path | None = None
) -> Outcome:
    """Run a study of either kind on the built-in synthetic climate. It needs no network."""
    if kind not in KINDS:
        raise StudyError(f"there is no demo '{kind}'.", f"Use one of: {', '.join(KINDS)}.")
    return run(str(files("swelter_flows") / "demos" / f"{kind}.yaml"), overrides, out)


def _start(
    step: Literal["run", "check"],
    study: str | Path,
    overrides: Overrides,
    out: str | Path | None,
    cluster: str | Path | None,
) -> Outcome:
    from swelter.extension.catalogue import Catalogue
    from swelter.provenance import require_unedited
    from swelter.study.load import BASE, load_studies
    from swelter_flows.api.fetch import fetch_studies, pending_downloads, total
    from swelter_flows.compute.workers import choose_workers

    catalogue = Catalogue()
    studies = load_studies(study, overrides, catalogue)
    require_unedited(plugin for each in studies.values() for plugin in each.plugins())
    base, workers = studies[BASE], choose_workers(cluster)
    for twin in (name for name in studies if name != BASE and studies[name] == base):
        log.warning("The variant %s is the same as %s, so it tests nothing.", twin, BASE)
    folder = Path(out or Path("results", base.name)).absolute()
    if step == "run":
        check_folder(folder)
        with suppress(DataError):  # a missing file fails only the cases that read it, further on
            fetch_studies(studies.values())
    elif pending := pending_downloads(studies.values()):
        raise DataError(
            f"{study} is valid, but its data are not here to check. {total(pending)}",
            f"Download them with `swelter fetch {study}`.",
        )

    with closing(workers), prefect_server() as server, full_disk_explained(home(), folder):
        if not (home() / "cache" / "keys").exists():  # all is still to compute
            preparing, learning = WORKERS_IMPORT[base.kind]
            workers.warm_up([preparing, learning] if step == "run" else [preparing])
        from swelter_flows.engine.job import IncompleteError, Job

        flow = importlib.import_module(f"swelter_flows.{base.kind}.flow")
        job = Job(studies, folder, catalogue)
        with _registry_ready() if step == "run" else nullcontext():
            outcome: Outcome = as_flow(
                server, f"swelter-{base.kind}", base.name, lambda: getattr(flow, step)(job), workers
            )
    if outcome.failures:
        raise IncompleteError(outcome)
    return outcome


@contextmanager
def _registry_ready() -> Iterator[None]:
    """Open the registry while Prefect's server starts, and say so if it is lost later."""
    from swelter.registry.opening import check_registry, open_registry

    open_registry()
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith(("mlflow", "sqlalchemy")):
            check_registry()
        raise
