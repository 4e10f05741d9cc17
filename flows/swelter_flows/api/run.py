"""Running and checking a study."""

from __future__ import annotations

import functools
import importlib
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from swelter.errors import DataError
from swelter.kinds import DEFAULT_KIND, kind_named
from swelter.registry.store import check_registry, exists, open_registry, stored_versions
from swelter.util.files import home
from swelter.util.reductions import numpy_reductions
from swelter_flows import cache
from swelter_flows.compute.workers import Workers, computing_on
from swelter_flows.engine.output import check_folder
from swelter_flows.errors import MachineError, full_disk_explained
from swelter_flows.servers.prefect import prefect_server

if TYPE_CHECKING:
    from swelter.extension.catalogue import Catalogue
    from swelter.results import Results
    from swelter.study.base import Study
    from swelter.study.load import StudySource
    from swelter.study.overlay import Overrides
    from swelter_flows.engine.job import Job, Outcome

FEW_CASES = 8
XARRAY_LOADS = ("dask.array", "pint")
"""What xarray imports when it first makes an array."""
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
    from swelter_flows.engine.names import check_name, claim_name

    studies, catalogue = _load(study, overrides)
    name, workers = studies["base"].name, _workers_for(studies, cluster)
    folder = Path(out or Path("results", name)).absolute()
    check_name(study, name)
    check_folder(folder, study=name)
    with suppress(DataError):  # a missing file fails only the cases that read it, further on
        fetch_studies(studies.values())
    with _working(name, workers, folder), _registry_loss_explained():
        claim_name(study, name)
        results = _run(studies, catalogue, folder, workers)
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
    from swelter_flows.engine.job import Job, Outcome
    from swelter_flows.engine.names import check_name
    from swelter_flows.engine.runner import StageRunner, in_threads

    studies, catalogue = _load(study, overrides)
    if pending := pending_downloads(requests_of(studies.values())):
        raise DataError(
            f"{label_of(study)} is valid, but its data are not here to check. {total(pending)}",
            f"Download them with `swelter fetch {label_of(study)}`.",
        )
    kind, name = kind_named(studies["base"].kind), studies["base"].name
    check_name(study, name)
    # Starting a worker takes longer than preparing a few cases.
    cases = sum(max(1, len(each.places())) for each in studies.values())
    elsewhere = cases > FEW_CASES or os.environ.get("SWELTER_CLUSTER")
    workers = _workers_for(studies) if elsewhere else Workers()
    with _working(name, workers):
        runner = StageRunner(kind.stages, for_models=False)
        runner.execute = in_threads(workers.calls_at_once)
        outcome = Outcome(
            kind.check(Job(kind, studies, home(), catalogue, runner)), runner.failures
        )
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
    from swelter_flows.compute.clusters import choose_workers

    wanted = cluster or kind_named(studies["base"].kind).uses_workers
    return choose_workers(cluster) if wanted else Workers()


@contextmanager
def _working(name: str, workers: Workers, *folders: Path) -> Iterator[None]:
    """Give a study's stages a scratch folder and workers, which end with the block."""
    with ExitStack() as stack:
        stack.enter_context(full_disk_explained(home(), *folders))
        try:
            with full_disk_explained(home()):
                stack.enter_context(cache.in_use(name))
        except OSError as error:
            raise MachineError(
                f"{home()}: {error.strerror}.",
                "Set SWELTER_HOME to a folder that you can write to.",
            ) from None
        try:
            with closing(workers), computing_on(workers), numpy_reductions():
                yield
        except KeyboardInterrupt:
            log.info("Stopped. The same command goes on from here.")
            raise


def _run(studies: dict[str, Study], catalogue: Catalogue, out: Path, workers: Workers) -> Results:
    """Run a study from the cache alone if that has all of it, and else as a Prefect flow."""
    kind = kind_named(studies["base"].kind)

    @functools.cache
    def job() -> Job:
        from swelter_flows.engine.job import Job
        from swelter_flows.engine.runner import StageRunner

        return Job(kind, studies, out, catalogue, StageRunner(kind.stages))

    is_new = not exists() or stored_versions(studies["base"].name) == []
    missing: object = None
    if not (is_new or cache.was_interrupted()):
        from swelter_flows.engine.runner import NotCachedError

        try:
            return kind.run(job())
        except NotCachedError as error:
            missing = error.stage
    with prefect_server() as server:
        for_report = (*XARRAY_LOADS, type(kind).__module__)
        if missing != "report":
            workers.warm_up(for_report)
        open_registry()
        from swelter.registry.writing import prepare_to_register
        from swelter_flows.engine.flow import as_flow

        if workers.calls_at_once == 1:  # this process will compute, and has only this time to spare
            prepare_to_register()
        else:
            imports = (functools.partial(importlib.import_module, name) for name in for_report)
            job().runner.warmup_tasks += [prepare_to_register, *imports]
        return as_flow(server, job(), kind.run, workers)


def _complete(outcome: Ended) -> Ended:
    from swelter_flows.engine.job import IncompleteError

    if outcome.failures:
        raise IncompleteError(outcome)
    return outcome


@contextmanager
def _registry_loss_explained() -> Iterator[None]:
    """Say so, if an error comes from a registry that has stopped answering."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith(("mlflow", "sqlalchemy")):
            check_registry()
        raise
