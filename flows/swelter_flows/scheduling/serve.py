"""Serving a home's schedules as Prefect deployments.

Prefect turns each into scheduled flow runs, and this loop carries them out one at a time.
Prefect's own runner would outlive a kill, work through every missed run, and execute whatever
entry point its server names.
"""

from __future__ import annotations

import dataclasses
import logging
import os
import subprocess
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from filelock import Timeout

from swelter.provenance import text_digest
from swelter.util.files import atomically, home
from swelter_flows import cache
from swelter_flows.engine.cleanup import clean_up_ended_runs, mark_crashed
from swelter_flows.scheduling.schedules import (
    DAMAGED,
    FLOW,
    Schedule,
    folder,
    read_schedules,
    serving_lock,
)
from swelter_flows.servers.prefect import connected, prefect_server, study_tag
from swelter_flows.servers.process import child_process

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas.objects import FlowRun

POLL_SECONDS = 2
RETRY_SECONDS = 15
TAKEN_UP = {"type": {"not_any_": ["SCHEDULED", "CANCELLED"]}}

log = logging.getLogger(__name__)


def serve_schedules() -> None:
    """Run the home's schedules until interrupted. Return at once if another process runs them."""
    try:
        # `is_served` holds the lock for an instant too.
        serving = serving_lock().acquire(timeout=1)
    except Timeout:
        return
    with serving, prefect_server(full=True) as server, connected(server()):
        from prefect import get_client

        log.info("Serving the schedules of %s. Ctrl-C stops.", home())
        while True:
            try:
                with get_client(sync_client=True) as client:
                    _Scheduler(client, server()).serve()
            except httpx.HTTPError as error:
                if not os.environ.get("PREFECT_API_URL"):  # nobody will restart its own server
                    raise
                log.warning("Prefect's server fails (%s). Trying again.", type(error).__name__)
                time.sleep(RETRY_SECONDS)


class _Scheduler:
    def __init__(self, client: SyncPrefectClient, url: str) -> None:
        self._client, self._url = client, url
        self._damaged: list[Path] = []

    def serve(self) -> None:
        """Take up what was cut short, and then whatever comes due."""
        from prefect.exceptions import ObjectNotFound

        for _, deployment in self._deploy():
            self._resume(deployment)
        while True:
            with suppress(ObjectNotFound):  # somebody deleted it in Prefect's pages
                self._look()
            time.sleep(POLL_SECONDS)

    def _look(self) -> None:
        """Carry out the schedule that has waited longest, so that none can starve another."""
        deployed = self._deploy()
        due = [(runs, each) for each, deployment in deployed if (runs := self._due(deployment))]
        if not due:
            return
        (run, *missed), schedule = min(due, key=lambda pair: pair[0][-1].expected_start_time or 0)
        for each in missed:
            self._cancel(each, "Skipped", "A later run does its work.")
        self._carry_out(schedule, run)

    def _deploy(self) -> list[tuple[Schedule, uuid.UUID]]:
        """Bring the deployments in line with the files, and return each schedule's."""
        from prefect.client.schemas.actions import DeploymentScheduleCreate
        from prefect.client.schemas.filters import DeploymentFilter
        from prefect.client.schemas.schedules import CronSchedule

        suffix = _suffix()
        ours = self._client.read_deployments(
            deployment_filter=DeploymentFilter(name={"like_": suffix})
        )
        existing = {each.name.removesuffix(suffix): each for each in ours}
        saved, damaged = read_schedules()
        for path in damaged:  # the others go on, and it keeps the runs that come due
            existing.pop(path.stem, None)
            if path not in self._damaged:
                log.error(DAMAGED, path)
        self._damaged, deployments = damaged, []
        for each in saved:
            version = text_digest(dataclasses.asdict(each))[:12]
            deployed = existing.pop(each.name, None)
            # Deploying again would discard the runs that came due while nothing served them.
            if deployed and deployed.version == version:
                deployments.append((each, deployed.id))
                continue
            cron = CronSchedule(cron=each.cron, timezone=each.timezone)
            created = self._client.create_deployment(
                self._client.create_flow_from_name(FLOW),
                each.name + suffix,
                version=version,
                tags=[study_tag(each.name)],
                schedules=[DeploymentScheduleCreate(schedule=cron)],
                description=f"Retrains the study `{each.name}` if its data have changed, and "
                "promotes the new models unless they are worse.",
            )
            deployments.append((each, created))
            log.info("%s is next due on %s.", each.name, f"{each.next_time():%Y-%m-%d %H:%M %Z}")
        for removed in existing.values():
            self._client.delete_deployment(removed.id)
        return deployments

    def _resume(self, deployment: uuid.UUID) -> None:
        for run in self._runs(deployment, state=TAKEN_UP)[:1]:
            if run.state and (run.state.is_crashed() or not run.state.is_final()):
                self._tidy_after(run)
                self._client.create_flow_run_from_deployment(deployment)

    def _due(self, deployment: uuid.UUID) -> list[FlowRun]:
        return self._runs(
            deployment,
            state={"type": {"any_": ["SCHEDULED"]}},
            next_scheduled_start_time={"before_": datetime.now(UTC)},
        )

    def _runs(self, deployment: uuid.UUID, **conditions: object) -> list[FlowRun]:
        """Return some of a deployment's runs, the latest first."""
        from prefect.client.schemas.filters import FlowRunFilter
        from prefect.client.schemas.sorting import FlowRunSort

        which = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}} | conditions)
        return self._client.read_flow_runs(
            flow_run_filter=which, sort=FlowRunSort.EXPECTED_START_TIME_DESC
        )

    def _carry_out(self, schedule: Schedule, run: FlowRun) -> None:
        """Run in a new process, which sees today's code and gives all its memory back."""
        log.info("Retraining %s.", schedule.name)
        cancelled, process = False, None
        try:
            with child_process(
                "swelter_flows.scheduling.run_one",
                schedule.name,
                str(run.id),
                environment=os.environ
                | {"PREFECT_API_URL": self._url, "SWELTER_HOME": str(home())},
            ) as process:
                while process.poll() is None and not cancelled:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
                    with suppress(httpx.HTTPError):  # the run may well outlast an outage
                        state = self._client.read_flow_run(run.id).state
                        cancelled = bool(state and state.is_cancelling())
        except BaseException:
            if process and process.returncode:
                schedule.note("stopped", "Interrupted.")
            raise
        else:
            if cancelled:
                schedule.note("stopped", "Cancelled.")
                self._cancel(run, "Cancelled", "It was cancelled in Prefect's pages.")
            elif process.returncode:
                schedule.note(
                    "failed",
                    f"Error: the run's process ended with status {process.returncode}, perhaps "
                    "killed for lack of memory. The champion stays.",
                )
        finally:
            self._tidy_after(run)

    def _cancel(self, run: FlowRun, name: str, message: str) -> None:
        from prefect.states import Cancelled

        state: Any = Cancelled(name=name, message=message)
        self._client.set_flow_run_state(run.id, state, force=True)

    def _tidy_after(self, run: FlowRun) -> None:
        mark_crashed(self._client, [self._client.read_flow_run(run.id)])
        with cache.in_use("scheduler"):
            clean_up_ended_runs()


def _suffix() -> str:
    """Return what ends this home's deployments' names, on a server that other homes may use."""
    path = folder() / "suffix"
    if not path.exists():
        with atomically(path) as temporary:
            temporary.write_text(f".{uuid.uuid4().hex[:8]}")
    return path.read_text()
