"""Studies, versions and members, as the pages show them."""

from __future__ import annotations

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from swelter.errors import RegistryError
from swelter.findings import Finding, ReportSummary, read_summary
from swelter.kinds import kind_named
from swelter.registry import tags
from swelter.registry.aliases import decision_on, is_rejected
from swelter.registry.listing import children_of, list_models, versions_in
from swelter.registry.reading import find_version, study_files_in, study_run_of
from swelter.registry.store import existing
from swelter.retraining.decision import Decision
from swelter.study.load import BASE
from swelter.versions import CHALLENGER, CHAMPION, Version

REPORT = "report.html"
CURVE = "epochs."
"""What begins the name of a metric with a value for each epoch."""
SHAP_ROLES = ("shap", "member-shap")


@dataclass(frozen=True)
class ReportFiles:
    """Where the files of a whole study are stored, and their digests. A bundle's have none."""

    location: str
    digests: str
    run: Any = field(compare=False)

    @classmethod
    def of(cls, version: Version) -> ReportFiles:
        """Return those that are stored with a version now. A later run may replace them."""
        run = study_run_of(run_of(version), existing())
        return cls(run.info.artifact_uri, run.data.tags.get(tags.SHARED, ""), run)


def run_of(version: Version) -> Any:
    """Return MLflow's run of a version."""
    return existing().get_run(version.run_id)


def is_main(version: Version) -> bool:
    """Say whether a version is the model to use, of those for its place and variant."""
    return kind_named(version.kind).is_main(version.name)


def skill_of(version: Version) -> str:
    """Return a version's scores in a few words."""
    return kind_named(version.kind).format_scores(version.scores)


def decision_of(version: Version) -> Finding | None:
    """Return what a retraining decided about a version, after what has undone that since."""
    headline, reasons = "", ""
    if stored := decision_on(version):
        keys = ("name", "outcome", "champion", "challenger", "against")
        headline = str(Decision(*(stored[key] for key in keys)))
        reasons = " ".join(stored["reasons"])
    if _is_rolled_back(version):
        since = f"was rolled back to version {version.tags[tags.REPLACED_BY]}"
    elif is_rejected(version) and (CHAMPION in version.aliases or tags.REPLACED_BY in version.tags):
        since = "was promoted by hand"
    elif stored:
        return Finding(headline, reasons, "caution" if is_rejected(version) else "result")
    else:
        return None
    before = (
        f"Before that: {headline.removeprefix(f'{version.name}: ')} {reasons}" if stored else ""
    )
    return Finding(f"{version.name}: version {version.version} {since}.", before, "caution")


def _is_rolled_back(version: Version) -> bool:
    successor = version.tags.get(tags.REPLACED_BY, "")
    earlier = successor.isdecimal() and int(successor) < version.version
    return earlier and CHAMPION not in version.aliases


def report_of(version: Version) -> ReportSummary | None:
    """Return the header and findings of a version's report; None if its bundle had no report."""
    return _summary(ReportFiles.of(version))


def shap_files_of(version: Version) -> dict[str, Version]:
    """Return the SHAP values of a whole model, by what sets them apart, such as ``degrees``."""
    parts = (part for part in _parts_of(version) if part.run_id == version.run_id)
    return {
        part.name.rpartition(".")[2].removesuffix("shap").rstrip("-"): part
        for part in sorted(parts, key=lambda part: len(part.name))
        if part.role in SHAP_ROLES
    }


def members_of(version: Version) -> list[list[Member]]:
    """Return a model's members in the order of registration: a list for each registered name."""
    by_run = defaultdict(list)
    for part in sorted(_parts_of(version), key=lambda part: part.role in SHAP_ROLES):
        by_run[part.run_id].append(part)
    members = defaultdict(list)
    for run in children_of(run_of(version), existing()):
        if parts := by_run[run.info.run_id]:
            members[parts[0].name].append(Member(version, run, parts))
    return list(members.values())


def _parts_of(version: Version) -> list[Version]:
    in_run = versions_in(version.run_id, existing())
    return [each for each in in_run if each.name.startswith(f"{version.name}.")]


@dataclass(frozen=True)
class Member:
    """One member of an ensemble."""

    ensemble: Version
    run: Any
    parts: Sequence[Version]
    """Its model, and then any SHAP values."""

    @property
    def reference(self) -> str:
        """``NAME/VERSION`` of its model."""
        return self.parts[0].reference

    @property
    def label(self) -> str:
        """Such as ``member 3``."""
        return str(self.run.info.run_name)

    @property
    def scores(self) -> dict[str, float]:
        """Those that its ensemble has too, and then those of the epoch that was kept."""
        metrics = self.run.data.metrics
        shared = {name: metrics[name] for name in self.ensemble.scores if name in metrics}
        if not any(name.startswith(CURVE) for name in metrics):
            return shared  # swelter 0.1 stored only curves, which end on a discarded epoch
        return shared | {n: metrics[n] for n in sorted(metrics) if not n.startswith(CURVE)}


@dataclass(frozen=True)
class Study:
    """The versions that are registered under one study's name."""

    name: str
    versions: Sequence[Version]

    @cached_property
    def latest(self) -> Version:
        """The version that was registered last."""
        return max(self.versions, key=lambda each: each.created)

    @cached_property
    def champions(self) -> list[Version]:
        """The main model that is served for each place and variant."""
        return in_order(v for v in self.versions if CHAMPION in v.aliases and is_main(v))

    @cached_property
    def challengers(self) -> dict[str, Version]:
        """By their model's name."""
        return {each.name: each for each in self.versions if CHALLENGER in each.aliases}

    @cached_property
    def reported(self) -> Version:
        """The version whose report speaks for the study: the base variant's newest champion."""
        served = self.champions or self.versions
        return max(served, key=lambda each: (each.variant == BASE, each.created))

    @cached_property
    def waiting(self) -> list[Version]:
        """The main challengers that nobody has judged yet."""
        return in_order(v for v in self.challengers.values() if is_main(v) and not is_rejected(v))

    def is_report_mixed(self) -> bool:
        """Say whether that report also covers challengers, as when only some sites were promoted.

        A run registers its versions one after another, so only a few need be looked at.
        """
        report = ReportFiles.of(self.reported).digests
        others = sorted(self.challengers.values(), key=lambda each: each.created)
        at = bisect.bisect(others, self.reported.created, key=lambda each: each.created)
        near = [*others[max(at - 1, 0) : at + 1], *others[-1:]]
        return bool(report) and any(ReportFiles.of(each).digests == report for each in near)

    def decided(self) -> list[Version]:
        """Return the main versions that were judged or rolled back, newest first."""
        judged = (
            v
            for v in self.versions
            if (tags.DECISION in v.tags or _is_rolled_back(v)) and is_main(v)
        )
        return sorted(judged, key=lambda each: each.created, reverse=True)


def in_order(versions: Iterable[Version]) -> list[Version]:
    """Return versions by place, with the base variant and the newest version first."""
    return sorted(versions, key=lambda v: (v.place, v.variant != BASE, v.name, -v.version))


def studies() -> list[Study]:
    """Return the registry's studies, the one with the newest version first."""
    by_study = defaultdict(list)
    for each in list_models():
        by_study[each.study].append(each)
    every = [Study(name, versions) for name, versions in by_study.items()]
    return sorted(every, key=lambda study: study.latest.created, reverse=True)


def study_named(name: str) -> Study:
    """Return one study."""
    if not (versions := list_models(name)):
        raise RegistryError(f"the registry has no study '{name}'.", "The front page lists them.")
    return Study(name, versions)


def find(references: Iterable[str]) -> list[Version | Member]:
    """Return the versions and members that ``NAME``, ``NAME@ALIAS`` or ``NAME/3`` stand for."""
    study = functools.cache(study_named)
    chosen: list[Version | Member] = []
    for reference in references:
        named = find_version(reference)
        if not named.study:
            raise RegistryError(f"{reference} is not swelter's.", "See it in MLflow's pages.")
        model = next((each for each in study(named.study).versions if _holds(each, named)), None)
        if not model:
            raise RegistryError(f"{reference} belongs to no model.", "See it in MLflow's pages.")
        is_member = named.run_id != model.run_id
        chosen.append(Member(model, run_of(named), [named]) if is_member else model)
    return chosen


def _holds(model: Version, other: Version) -> bool:
    """Say whether another version is this model, or one of its parts."""
    if other.name == model.name:
        return other.version == model.version
    return other.tags.get(tags.RUN) == model.run_id and other.name.startswith(f"{model.name}.")


@functools.lru_cache(maxsize=1000)
def _summary(files: ReportFiles) -> ReportSummary | None:
    folder = study_files_in(files.run, existing())
    return read_summary(folder) if (folder / REPORT).is_file() else None
