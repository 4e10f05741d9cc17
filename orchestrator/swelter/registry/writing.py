"""Registering a study's runs, so that a half-written one is never served and is cleared next time.

The files of the whole study, such as its report and verdicts, are stored once, in a run of their
own. Other sites and variants change them, so the run of a site only names that run in a tag.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import logging
import math
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version as package_version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swelter.errors import RegistryError
from swelter.provenance import text_digest
from swelter.registry import tags
from swelter.registry.aliases import give_alias
from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.listing import FINISHED, list_models, search_versions
from swelter.registry.mlflow_internals import artifacts_at
from swelter.registry.pruning import remove_run, remove_unused_study_runs
from swelter.registry.reading import (
    artifact_folder,
    digests_of,
    model_folder,
    noted_digests,
    study_files_in,
    study_run_of,
)
from swelter.registry.receipts import drop_receipt, save_receipt, still_registered
from swelter.registry.runs import (
    PROVENANCE,
    SERVED_ROLES,
    STUDY_ROLE,
    SWEEP,
    Run,
    RunToRegister,
)
from swelter.registry.store import DATABASES, connect, is_embedded, tracking_uri, writer_lock
from swelter.saved import MANIFEST, verify
from swelter.util.files import atomically, digest, home
from swelter.versions import Version

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as MlflowRun
    from mlflow.entities import RunInfo

MAX_PARAM_LENGTH = 6000
ROLES_IN_WORDS = {
    "ensemble": "The ensemble with its preprocessing, from raw daily data to probabilities",
    "forecaster": "A forecaster at every lead, from raw daily data to the coming weeks",
    "member": "One network of the ensemble",
    "reservoir": "One reservoir of an echo state network",
    "shap": "The SHAP values of the ensemble, as NetCDF",
    "member-shap": "The SHAP values of one network, as NetCDF",
}

log = logging.getLogger(__name__)


def register(
    study: str,
    new_runs: Sequence[RunToRegister],
    study_files: Mapping[str, Path] | None = None,
    track: Callable[[Sequence[RunToRegister]], Iterable[RunToRegister]] = iter,
) -> list[Version]:
    """Put the runs of a study into the registry, unless they are there, and return their models.

    Parameters
    ----------
    study
        Its name.
    new_runs
        One for each site or region, in each variant.
    study_files
        The files of the whole study, by their place. Without them each run holds its own.
    track
        Shows the progress through the runs.
    """
    digests = digests_of(study_files or {})
    key = text_digest([digests, [new_run.fingerprint for new_run in new_runs]])
    if models := still_registered(study, key):
        return models
    client = connect()
    with writer_lock():
        drop_receipt(study)
        writer = _Writer(client, study, study_files or {}, digests)
        is_new = dict(pair for new_run in track(new_runs) for pair in writer.register(new_run))
        listed = {each.reference: each for each in list_models(study)}
        models = [dataclasses.replace(listed[key], new=new) for key, new in is_new.items()]
        remove_unused_study_runs(client, writer.left_study_runs)
        save_receipt(study, key, models, writer.reports)
    return models


def prepare_to_register() -> None:
    """Do the seconds of setting up that MLflow would otherwise do in `register`."""
    connect().search_experiments(max_results=1)
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as staging:
        _save_pyfunc(Path(empty), Path(staging))


def log_files(run_ids: Iterable[str], path: Path) -> None:
    """Add a file to some runs' artifacts."""
    for run_id in run_ids:
        client = connect()
        uri = client.get_run(run_id).info.artifact_uri
        artifacts_at(uri, client.tracking_uri).log_artifact(str(path))


class _Writer:
    """Writes the runs of one study. Its maker holds the writer lock."""

    def __init__(
        self, client: MlflowClient, study: str, files: Mapping[str, Path], digests: dict[str, str]
    ) -> None:
        self._client, self._study, self._files = client, study, files
        self._experiment = _experiment(client, study)
        self._digests = digests
        self._still_serves: dict[str, bool] = {}
        self.left_study_runs: list[MlflowRun] = []
        self.reports: dict[str, dict[str, str]] = {}
        """The digests of the study files that the runs name, by their artifact URI."""
        # The lock shows that whoever left these half done is gone.
        query = f"tags.{tags.WRITER} = '{_writer()}' and attributes.status = 'RUNNING'"
        for unfinished in client.search_runs([self._experiment], query):
            remove_run(client, unfinished)

    def register(self, new_run: RunToRegister) -> list[tuple[str, bool]]:
        """Write a run unless it is registered. Return each served model, and whether it is new."""
        if existing := self._already_there(new_run):
            self._bring_up_to_date(existing, new_run)
        run_id = str(existing.info.run_id) if existing else self._write(new_run)
        served = [new_run.parent.versions[place][0] for place in new_run.parent.models]
        return [
            (f"{each.name}/{give_alias(each, self._client)}", not existing)
            for each in self._versions_of(run_id)
            if each.name in served
        ]

    def _write(self, new_run: RunToRegister) -> str:
        client, parent = self._client, new_run.parent
        links = {tags.STUDY: self._study, tags.FINGERPRINT: new_run.fingerprint}
        whole = {tags.STUDY_RUN: self._study_run} if self._files else {}
        info = self._start(parent, links | whole | {tags.WRITER: _writer()})
        self._describe(info.run_id, whole.get(tags.STUDY_RUN, info.run_id), parent.tags)
        links |= {**parent.tags, tags.RUN: info.run_id, tags.HOME: str(home())}
        runs = (parent, *new_run.children)
        roles = dict(pair for run in reversed(runs) for pair in run.versions.values())
        for name, role in roles.items():
            _registered_model(client, name, self._study, _in_words(role, links))
        for run in new_run.children:
            child = self._start(run, links | {"mlflow.parentRunId": info.run_id})
            self._add_versions(child, run, links)
            client.set_terminated(child.run_id)
        self._add_versions(info, parent, links)
        client.set_terminated(info.run_id)
        return str(info.run_id)

    @functools.cached_property
    def _study_run(self) -> str:
        """The run with the files of the whole study, which is written on first use."""
        fingerprint = text_digest(self._digests)
        for run in self._with_fingerprint(fingerprint):
            if self._cases_in(run) is not None:
                self.reports[run.info.artifact_uri] = self._digests
                return str(run.info.run_id)
        labels = {
            tags.STUDY: self._study,
            tags.ROLE: STUDY_ROLE,
            tags.WRITER: _writer(),
            tags.FINGERPRINT: fingerprint,
            tags.SHARED: json.dumps(self._digests),
        }
        info = self._start(Run("report of the whole study", files=self._files), labels)
        run_id, self.reports[info.artifact_uri] = info.run_id, self._digests
        text = f"The figures, settings and provenance of the whole study. {self._link(run_id)}."
        self._client.set_tag(run_id, tags.DESCRIPTION, text)
        self._client.set_terminated(run_id)
        return str(run_id)

    def _start(self, run: Run, links: Mapping[str, str]) -> RunInfo:
        """Create a run with its values and artifacts."""
        from mlflow.entities import Metric, Param

        client, now = self._client, round(time.time() * 1000)
        info = client.create_run(self._experiment, None, {**links, **run.tags}, run.name).info
        metrics = [
            Metric(name, float(value), now, step)
            for name, values in run.metrics.items()
            for step, value in enumerate(values if isinstance(values, Sequence) else [values])
            if math.isfinite(value)
        ]
        params = [Param(name, str(value)[:MAX_PARAM_LENGTH]) for name, value in _flat(run.params)]
        client.log_batch(info.run_id, metrics, params)

        artifacts = artifacts_at(info.artifact_uri, client.tracking_uri)
        for place, path in run.files.items():
            if path.is_dir():
                artifacts.log_artifacts(str(path), place)
            else:
                artifacts.log_artifact(str(path), place.rpartition("/")[0] or None)
        # Last, so that no file of a bundle can take the place of one through which MLflow loads.
        with tempfile.TemporaryDirectory() as staging:
            for place, folder in run.models.items():
                _save_pyfunc(folder, Path(staging, place))
            artifacts.log_artifacts(staging)
        self._add_limits(info, run)
        return info

    def _add_limits(self, info: RunInfo, run: Run) -> None:
        """Store the limits of the training data beside each model, where its loader finds them."""
        artifacts = artifacts_at(info.artifact_uri, self._client.tracking_uri)
        for place in run.models if run.data_limits else ():
            artifacts.log_artifact(str(run.data_limits), place)

    def _add_versions(self, info: RunInfo, run: Run, links: Mapping[str, str]) -> None:
        # Models last: by the time one has a version, everything that belongs to it is there.
        for place in sorted(run.versions, key=lambda place: place in run.models):
            name, role = run.versions[place]
            labels = {**links, **run.tags, tags.ROLE: role}
            if place in run.files:  # a single file, which has no manifest
                labels[tags.DIGEST] = digest(run.files[place])
            source, text = f"{info.artifact_uri}/{place}", _in_words(role, labels)
            self._client.create_model_version(name, source, info.run_id, labels, description=text)

    def _describe(self, run_id: str, study_run: str, labels: Mapping[str, str]) -> None:
        files = f"#/experiments/{self._experiment}/runs/{run_id}/artifacts"
        text = f"{_case_in_words(labels)}. {self._link(study_run)}, or see [its files]({files})."
        self._client.set_tag(run_id, tags.DESCRIPTION, text)

    def _link(self, run_id: str) -> str:
        place = f"#/experiments/{self._experiment}/runs/{run_id}/artifacts/report.html"
        return f"[Read the report]({place})"

    def _already_there(self, new_run: RunToRegister) -> MlflowRun | None:
        """Return the finished run with the same results, if its files and versions are sound."""
        names = {name for name, _ in new_run.parent.versions.values()}
        for run in self._with_fingerprint(new_run.fingerprint):
            versions = self._versions_of(run.info.run_id)
            if not {each.name for each in versions} >= names:
                continue
            try:
                if MANIFEST in new_run.parent.files:
                    verify(artifact_folder(run.info.artifact_uri, self._client))
                for each in versions:
                    if each.role in SERVED_ROLES:
                        verify(model_folder(each, self._client))
            except RegistryError as error:
                log.warning("A new version is registered in place of a damaged one. %s", error)
            else:
                return run
        return None

    def _bring_up_to_date(self, run: MlflowRun, new_run: RunToRegister) -> None:
        """Give a run that is there today's study files, unless its own cover more or it is pinned.

        A quick run without the variant that broke a claim must not make that claim robust.
        """
        from mlflow.entities import Param

        client, run_id = self._client, run.info.run_id
        self._add_limits(run.info, new_run.parent)
        # It may have been registered before its study had a sweep. A parameter cannot be changed.
        levels = dict(_flat({SWEEP: new_run.parent.params.get(SWEEP, {})}))
        if lacking := [Param(k, v) for k, v in levels.items() if k not in run.data.params]:
            client.log_batch(run_id, params=lacking)
        if not self._files:
            return
        holder = study_run_of(run, client)
        pinned = any(tags.PINNED in each.tags for each in self._versions_of(run_id))
        if pinned and self._cases_in(holder) is not None:
            self.reports[holder.info.artifact_uri] = noted_digests(holder)
            return
        if holder.info.run_id not in self._still_serves:
            theirs = self._cases_in(holder)
            serves = theirs is not None and (
                noted_digests(holder) == self._digests or _cases(self._files[PROVENANCE]) < theirs
            )
            self._still_serves[holder.info.run_id] = serves
            self.left_study_runs += [] if serves or holder is run else [holder]
        if self._still_serves[holder.info.run_id]:
            self.reports[holder.info.artifact_uri] = noted_digests(holder)
            return
        client.set_tag(run_id, tags.STUDY_RUN, self._study_run)
        self._describe(run_id, self._study_run, run.data.tags)
        artifacts = artifacts_at(run.info.artifact_uri, client.tracking_uri)
        for name in noted_digests(run):  # the copy that the first release gave every run
            artifacts.delete_artifacts(name)

    def _cases_in(self, holder: MlflowRun) -> set[str] | None:
        """Return the sites and variants that a run's study files cover, if they are sound."""
        try:
            return _cases(study_files_in(holder, self._client) / PROVENANCE)
        except (RegistryError, OSError):
            return None

    def _with_fingerprint(self, fingerprint: str) -> list[MlflowRun]:
        query = f"{FINISHED} and tags.{tags.FINGERPRINT} = '{fingerprint}'"
        return list(self._client.search_runs([self._experiment], query))

    def _versions_of(self, run_id: str) -> list[Version]:
        versions = search_versions(f"run_id = '{run_id}'", self._client)
        return [each for each in versions if each.role and not each.is_copy]


def _cases(provenance: Path) -> set[str]:
    return set(json.loads(provenance.read_bytes())["read"])


def _case_in_words(labels: Mapping[str, str]) -> str:
    """Return Markdown on what a run is about. Names stand as code, so that none is markup."""
    place = labels.get(tags.SITE) or labels.get(tags.REGION)
    return f"For `{place}`, in the variant `{labels.get(tags.VARIANT)}`"


def _in_words(role: str, labels: Mapping[str, str]) -> str:
    return f"{ROLES_IN_WORDS.get(role, 'The fitted model')}. {_case_in_words(labels)}."


def _save_pyfunc(folder: Path, destination: Path) -> None:
    import mlflow.pyfunc

    # The model names the installed loader and carries no code. Inferring requirements takes 7 s.
    mlflow.pyfunc.save_model(
        str(destination),
        loader_module="swelter.registry.loader",
        data_path=str(folder),
        pip_requirements=[f"swelter>={package_version('swelter')}"],
    )


def _writer() -> str:
    """Return this home's name among all that write to one server."""
    path = home() / "writer"
    if not path.exists():
        with atomically(path) as temporary:
            temporary.write_text(uuid.uuid4().hex)
    return uuid.UUID(path.read_text()).hex


def _experiment(client: MlflowClient, name: str) -> str:
    existing = client.get_experiment_by_name(name)
    if existing is None:
        labels = {
            "mlflow.experimentKind": "custom_model_development",
            tags.DESCRIPTION: f"The swelter study `{name}`: a run for each site or region in each "
            "variant, with its members and tuning trials below it, and one for each report.",
        }
        return str(client.create_experiment(name, _artifact_root(), labels))
    if existing.lifecycle_stage == "deleted":
        client.restore_experiment(existing.experiment_id)
    return str(existing.experiment_id)


def _artifact_root() -> str | None:
    """Return where new artifacts go. Given a bare database, MLflow would use the working folder."""
    if is_embedded():
        return ARTIFACT_ROOT
    return (home() / "artifacts").as_uri() if tracking_uri().startswith(DATABASES) else None


def _registered_model(client: MlflowClient, name: str, study: str, description: str) -> None:
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name, {tags.STUDY: study}, description)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            # MLflow takes no other characters, not even the vowel signs of Hindi or Thai.
            yield re.sub(r"[^\w. /-]", lambda c: f"_{ord(c[0]):x}", f"{prefix}{key}"), value
