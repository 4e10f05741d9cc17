"""What a flow is asked to do, and the ending that every kind of study shares."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from swelter.errors import SwelterError
from swelter.extension.catalogue import Catalogue
from swelter.kinds import StudyKind
from swelter.provenance import digests_by_setting, input_digest, provenance
from swelter.registry.records import Registered, RunToRegister
from swelter.results import Case, Results
from swelter.study.base import Study
from swelter.study.document import as_text
from swelter.study.load import as_document
from swelter.tables import write_tables
from swelter.util.years import format_years
from swelter_flows import cache
from swelter_flows.engine.output import publish
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import Stored


@dataclass(frozen=True)
class Outcome:
    """What a check of a study and its data found."""

    descriptions: Mapping[Case, str]
    """What each site or region, in each variant, would be trained on."""
    failures: Mapping[Case, Exception]


class IncompleteError(SwelterError):
    """Some sites or variants failed. The results of the others are in `outcome`."""

    def __init__(self, outcome: Results | Outcome) -> None:
        failed = "\n".join(f"  {case}: {error}" for case, error in outcome.failures.items())
        super().__init__(f"these failed, and the others finished:\n{failed}")
        self.outcome: Any = outcome


@dataclass(frozen=True)
class Job:
    """A study's variants, what runs their stages, and where their results go."""

    kind: StudyKind
    studies: Mapping[str, Any]
    """By variant, ``base`` first. Each is of the kind's `study_class`."""
    out: Path
    catalogue: Catalogue
    runner: StageRunner

    def texts(self, cases: Mapping[Case, Study]) -> dict[str, str]:
        """Return ``study.yaml``, ``provenance.json`` and any ``failures.csv``.

        ``cases`` are those that succeeded, each with the study that its model is saved with.
        """
        runner = self.runner
        read = {
            ".".join(case): digests_by_setting(
                study, lambda study, need: runner.reading(study, need).files.values()
            )
            for case, study in cases.items()
        }
        own_files = (path for study in cases.values() for path in study.own_files().values())
        inputs = runner.inputs | {path: input_digest(path) for path in own_files}
        origins = provenance(self.studies, inputs, self.catalogue) | {"read": read}
        texts = {
            "study.yaml": as_text(as_document(self.studies)),
            "provenance.json": json.dumps(origins, indent=2),
        }
        if rows := [(*case, error) for case, error in runner.errors().items()]:
            failures = pd.DataFrame(rows, columns=[self.kind.place, "variant", "error"])
            texts["failures.csv"] = failures.to_csv(index=False, lineterminator="\n")
        return texts

    def finish(
        self, report: Stored, records: Sequence[RunToRegister], large: Iterable[Path] = ()
    ) -> Results:
        """Write the results folder, then register each record.

        ``report`` holds the files of the whole study. ``large`` are further files or folders for
        the results folder, which the records already hold.
        """
        from swelter.registry.writing import log_files, register

        runner = self.runner
        whole = sorted(report.path.iterdir())
        with runner.timing("report"), cache.home_lock():  # one run at a time
            publish([*whole, *large], self.out)
        models: list[Registered] = []
        with runner.timing("register"):
            for record in runner.track("Registering", records):
                shared = _shared_with(record, report, records)
                models += register(dataclasses.replace(record, shared=shared))
        timings = pd.DataFrame(runner.seconds.items(), columns=["stage", "seconds"]).round(2)
        with cache.home_lock():
            write_tables({"timings": timings}, self.out)
        log_files({model.run_id for model in models if model.new}, self.out / "timings.csv")
        cache.remember({model.run_id for model in models}, runner.used)
        return Results(self.out, models, runner.failures, runner.computed)

    def tags(self, case: Case, first_day: date, last_day: date) -> dict[str, str]:
        """Return the tags that every case's run has, given the span of the data behind it."""
        tags = {
            "swelter.kind": self.kind.name,
            f"swelter.{self.kind.place}": case.place,
            "swelter.variant": case.variant,
            "swelter.first_day": f"{first_day:%Y-%m-%d}",
            "swelter.last_day": f"{last_day:%Y-%m-%d}",
        }
        if test := self.studies[case.variant].periods().get("test"):
            tags["swelter.test_years"] = format_years(test)
        return tags


def _shared_with(
    record: RunToRegister, report: Stored, records: Sequence[RunToRegister]
) -> dict[str, Path]:
    """Return the study's files, less the cases' own tables and the figures of other cases."""
    own = {place for each in records for place in each.parent.files}
    # A figure's name has its place and its variant between dots, as a run's has.
    words = {word for each in records for word in each.parent.name.split(".")}
    others = words - set(record.parent.name.split("."))
    files = {path.name: path for path in sorted(report.path.iterdir()) if path.is_file()}
    return {name: path for name, path in files.items() if name not in own} | {
        f"figures/{path.name}": path
        for path in sorted(report.path.glob("figures/*"))
        if others.isdisjoint(path.stem.split("."))
    }
