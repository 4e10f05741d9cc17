"""Running and checking a study."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from swelter.errors import DataError
from swelter.kinds import DEFAULT_KIND, kind_named
from swelter.util.files import home
from swelter.util.reductions import numpy_reductions
from swelter_flows.engine.output import check_folder
from swelter_flows.errors import full_disk_explained
from swelter_flows.servers.prefect import prefect_server

if TYPE_CHECKING:
    from swelter.extension.catalogue import Catalogue
    from swelter.results import Results
    from swelter.study.base import Study
    from swelter.study.load import StudySource
    from swelter.study.overlay import Overrides
    from swelter_flows.compute.workers import Workers
    from swelter_flows.engine.job import Job, Outcome

Ended = TypeVar("Ended", "Results", "Outcome")

log = logging.getLogger(__name__)


def run(
    study: StudySource,
    overrides: Overrides = (),
    out: str | Path | None = None,
    cluster: str | Path | None = None,
) -> Results:
    """Run or resume every site and variant of a study, and register what is new.

    Parameters
    ----------
    study
        A study file; or its contents as a dict, whose ``data`` may hold Datasets and DataFrames.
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
    from swelter_flows.api.fetch import fetch_studies

    studies, catalogue = _load(study, overrides)
    workers = _workers_for(studies, cluster)
    folder = Path(out or Path("results", studies["base"].name)).absolute()
    check_folder(folder)
    with suppress(DataError):  # a missing file fails only the cases that read it, further on
        fetch_studies(studies.values())
    with _started("run", studies, catalogue, folder, workers) as (job, as_flow), _registry_ready():
        results: Results = as_flow(job.kind.run)
    return _complete(results)


def check(study: StudySource, overrides: Overrides = ()) -> Outcome:
    """Validate a study and its data as `run` would, without training or downloading.

    Parameters
    ----------
    study, overrides
        As for `run`.
    """
    from swelter.study.load import label_of
    from swelter_flows.api.fetch import pending_downloads, requests_of, total

    studies, catalogue = _load(study, overrides)
    if pending := pending_downloads(requests_of(studies.values())):
        raise DataError(
            f"{label_of(study)} is valid, but its data are not here to check. {total(pending)}",
            f"Download them with `swelter fetch {label_of(study)}`.",
        )
    with _started("check", studies, catalogue, home(), _workers_for(studies)) as (job, as_flow):
        from swelter_flows.engine.job import Outcome

        outcome = Outcome(as_flow(job.kind.check), job.runner.failures)
    return _complete(outcome)


def demo(
    kind: str = DEFAULT_KIND, overrides: Overrides = (), out: str | Path | None = None
) -> Results:
    """Run a study on the built-in synthetic climate. It needs no network.

    Parameters
    ----------
    kind
        The kind of study.
    overrides, out
        As for `run`.
    """
    return run(kind_named(kind).file("demo.yaml"), overrides, out)


def _load(study: StudySource, overrides: Overrides) -> tuple[dict[str, Study], Catalogue]:
    from swelter.extension.catalogue import Catalogue
    from swelter.provenance import require_unedited
    from swelter.study.load import BASE, load_studies

    catalogue = Catalogue()
    studies = load_studies(study, overrides, catalogue)
    require_unedited(plugin for each in studies.values() for plugin in each.plugins())
    for twin in (name for name in studies if name != BASE and studies[name] == studies[BASE]):
        log.warning("The variant %s is the same as %s, so it tests nothing.", twin, BASE)
    return studies, catalogue


def _workers_for(studies: dict[str, Study], cluster: str | Path | None = None) -> Workers:
    from swelter_flows.compute.workers import Workers, choose_workers

    wanted = cluster or kind_named(studies["base"].kind).uses_workers
    return choose_workers(cluster) if wanted else Workers()


@contextmanager
def _started(
    command: str, studies: dict[str, Study], catalogue: Catalogue, out: Path, workers: Workers
) -> Iterator[tuple[Job, Callable[[Callable[[Job], Any]], Any]]]:
    """Start Prefect's server and the workers. Yield the job, and what runs it as a flow."""
    base = studies["base"]
    kind = kind_named(base.kind)
    with closing(workers), prefect_server() as server, full_disk_explained(home(), out):
        if not (home() / "cache" / "keys").exists():  # all is still to compute
            workers.warm_up(kind.preload.get(command, ()))
        # Prefect is imported while its server starts.
        from swelter_flows.engine.flow import as_flow
        from swelter_flows.engine.job import Job
        from swelter_flows.engine.runner import StageRunner

        job = Job(kind, studies, out, catalogue, StageRunner(kind.stages))
        flow = f"swelter-{kind.name}"
        with numpy_reductions():
            yield job, lambda body: as_flow(server, flow, base.name, partial(body, job), workers)


def _complete(outcome: Ended) -> Ended:
    from swelter_flows.engine.job import IncompleteError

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
