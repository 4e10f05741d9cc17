"""The stage that notes the limits of what a study reads, for new data to be checked against."""

from collections.abc import Collection, Iterable
from pathlib import Path

from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, DownloadError
from swelter.retraining.limits import TrainingRange, load_limits, measure_limits, save_limits
from swelter_flows.engine.stages import Reading, Stored, stage

FILE = "limits.safetensors"


@stage("register", "Noting the data's limits")
def note_limits(out: Path, reading: Reading) -> None:
    """Store the limits of each variable that a request reads."""
    try:
        data = read_source(reading.source, reading.request, reading.name, by_site=True)
        limits = measure_limits(data, DataRequest(reading.name, reading.request))
    except (DataError, DownloadError):  # the stage that needs them says why, or does without
        limits = []
    save_limits(limits, out / FILE)


def noted_limits(results: Iterable[Stored]) -> list[TrainingRange]:
    """Return what `note_limits` stored."""
    return load_limits(each / FILE for each in results)


def limits_file(noted: Stored, sites: Collection[str] | None, path: Path) -> Path:
    """Return a file with the limits at some of a table's sites. A new one goes to ``path``."""
    if sites is None:
        return noted / FILE
    save_limits([each.at_sites(sites) for each in noted_limits([noted])], path)
    return path
