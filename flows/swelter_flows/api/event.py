"""The case study of some days, from a registered model of any kind. Nothing is trained."""

from datetime import date
from pathlib import Path

from swelter.climate.calendar import as_day
from swelter.errors import RegistryError, StudyError
from swelter.kinds import kind_named
from swelter.registry import tags
from swelter.registry.runs import SERVED_ROLES
from swelter.study.new_data import DataOverride, with_data
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.models import load_version, version_of
from swelter_flows.api.screening import InputCheck, refuse_senders_downloads
from swelter_flows.engine.output import published_in


@numpy_reductions()
def event(
    model: str,
    start: date | str,
    end: date | str,
    *,
    data: DataOverride = None,
    out: str | Path | None = None,
    trust_data: bool = False,
) -> Path:
    """Study some days with a registered model, and return the page of the case study.

    An attribution model says what drove them, and a model of extremes how rare they were.

    Parameters
    ----------
    model
        ``NAME`` for the champion, ``NAME@ALIAS`` or ``NAME/VERSION``.
    start, end
        The first and the last day.
    data
        A study file whose ``data`` to read; or, by the names under ``data``, Datasets or paths.
    out
        By default ``results/<model>.<start>``. It also gets the tables and the figures.
    trust_data
        Answer even from data that are far beyond the limits of the training data.
    """
    first, last = as_day(start), as_day(end)
    if not (first and last and first <= last):
        raise StudyError(f"the start, {first}, is after the end, {last}.", "Exchange them.")
    version = version_of(model)
    loaded = load_version(version) if version.tags.get(tags.ROLE) in SERVED_ROLES else None
    kind = kind_named(loaded.study.kind) if loaded else None
    if not (loaded and kind and (needs := kind.event_requests(loaded, first, last))):
        raise RegistryError(
            f"{model} is not an attribution ensemble of a site, or a model of extremes.",
            "`swelter models list` shows those.",
        )
    study = with_data(loaded.study, data, loaded.variant)
    refuse_senders_downloads(version, loaded.study, study, needs)
    if not trust_data:
        InputCheck().check(version, loaded.study, study, needs)
    folder = Path(out or Path("results", f"{loaded.name}.{first:%Y-%m-%d}"))
    with published_in(folder, "event", kind.table_schemas()) as draft:
        page = kind.write_event(model, version, loaded, first, last, data, draft)
    return folder.absolute() / page.name
