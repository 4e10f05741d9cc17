"""Clearing what killed runs left behind, without touching a run that is alive."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from typing import TYPE_CHECKING

from swelter.util.files import home, remove
from swelter_flows import cache

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas.objects import FlowRun

UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
WHY = "Its process was stopped or killed."


def clean_up_ended_runs() -> None:
    """Remove ended runs' scratch folders, and mark what they left running as crashed."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter

    with cache.list_runs() as (alive, ended):
        if len(alive) == 1:  # these are not named after their run, so they wait until it is alone
            for folder in ("journals", "keys", "needs", "receipts"):
                for path in (home() / "cache" / folder).glob(".partial-*"):
                    remove(path)
        if ended:
            with get_client(sync_client=True) as client:
                names = FlowRunFilter(name={"any_": [folder.name for folder in ended]})
                mark_crashed(client, client.read_flow_runs(flow_run_filter=names))
        for path in ended:
            shutil.rmtree(path, ignore_errors=True)  # a remote worker may still be writing


def mark_crashed(client: SyncPrefectClient, flow_runs: Iterable[FlowRun]) -> None:
    """End whatever is unfinished of some flow runs, whose processes are known to be gone."""
    from prefect.client.schemas.filters import TaskRunFilter
    from prefect.states import Crashed

    for run in flow_runs:
        unfinished = TaskRunFilter(state=UNFINISHED, flow_run_id={"any_": [run.id]})
        while tasks := client.read_task_runs(task_run_filter=unfinished):  # a page at a time
            for task in tasks:
                client.set_task_run_state(task.id, Crashed(message=WHY), force=True)
        if not (run.state and run.state.is_final()):
            client.set_flow_run_state(run.id, Crashed(message=WHY), force=True)
