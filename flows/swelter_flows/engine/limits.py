"""The stage that notes the limits of what a study reads, for new data to be checked against."""

from pathlib import Path

from swelter.data.request import DataRequest
from swelter.errors import DataError
from swelter.registry.runs import DATA_LIMITS
from swelter.retraining.limits import LIMITS, measure_limits
from swelter_flows.engine.stages import Reading, stage


@stage("register", "Noting the data's limits")
def note_limits(out: Path, reading: Reading) -> None:
    """Store the limits of each variable that a request reads."""
    try:
        limits = measure_limits(reading.read(), DataRequest(reading.name, reading.request))
    except DataError:  # the stage that needs these data says why, unless it can do without them
        limits = []
    (out / DATA_LIMITS).write_bytes(LIMITS.dump_json(limits))
