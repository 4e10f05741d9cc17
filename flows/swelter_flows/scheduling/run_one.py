"""One scheduled run: ``python -m swelter_flows.scheduling.run_one NAME FLOW_RUN_ID PARENT_PID``."""

import gc
import logging
import os
import signal
import sys
import uuid
from contextlib import suppress
from typing import Any

from swelter.errors import DataError, StudyError, SwelterError
from swelter.kinds import kind_named
from swelter.util.console import log_to_stderr
from swelter.util.files import home
from swelter_flows.compute.workers import end_with
from swelter_flows.scheduling.schedules import Schedule, named_registry, schedules
from swelter_flows.servers.prefect import connected

FLOW = "swelter-retrain"

log = logging.getLogger("swelter_flows.scheduling.run_one")


def keep_up_to_date(schedule: Schedule) -> str:
    """Retrain a study, do whatever its kind does afterwards, and say what was done."""
    from swelter_flows.api.retrain import retrain
    from swelter_flows.engine.job import IncompleteError

    if schedule.registry != named_registry():  # it would find no champion, and judge nothing
        raise StudyError(
            f"{schedule.name} was scheduled for the registry at {schedule.registry or home()}.",
            "Start the scheduler with the same MLFLOW_TRACKING_URI, or schedule the study again.",
        )
    try:
        decisions = retrain(schedule.study, schedule.overrides, schedule.out, schedule.cluster)
    except Exception as error:
        causes = error.outcome.failures.values() if isinstance(error, IncompleteError) else [error]
        # The champion still serves. But a forecast from bad data would stay in the record for good.
        if not any(isinstance(cause, DataError) for cause in causes):
            with suppress(SwelterError):  # the first error matters more
                _after_retraining(schedule)
        raise
    return "\n".join([*map(str, decisions), *_after_retraining(schedule)])


def _after_retraining(schedule: Schedule) -> list[str]:
    from swelter.study.load import BASE, load_studies

    kind = kind_named(load_studies(schedule.study, schedule.overrides)[BASE].kind)
    return kind.after_retraining(schedule.study, schedule.overrides)


def main(name: str, flow_run: uuid.UUID) -> None:
    """Carry out a flow run. What is run comes from the home's file, and never from the server."""
    from prefect import flow, get_client
    from prefect.flow_engine import run_flow
    from prefect.states import Completed, Failed

    (schedule,) = (each for each in schedules() if each.name == name)

    @flow(name=FLOW, persist_result=False)
    def scheduled() -> Any:
        try:
            outcome = keep_up_to_date(schedule)
        except Exception as error:
            mistake = isinstance(error, SwelterError)
            message = f"Error: {error if mistake else repr(error)}"
            log.error("%s", message, exc_info=not mistake)
            schedule.note(message)
            return Failed(message=message)
        print(outcome, flush=True)
        schedule.note(outcome)
        return Completed(message=outcome)

    with connected(os.environ["PREFECT_API_URL"]):
        with get_client(sync_client=True) as client:
            run = client.read_flow_run(flow_run)
        run_flow(scheduled, flow_run=run, parameters={}, return_type="state")


if __name__ == "__main__":
    end_with(int(sys.argv[3]))
    log_to_stderr()
    gc.set_threshold(100_000)  # imports make millions of objects and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main(sys.argv[1], uuid.UUID(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()
