"""Studies, versions and members, as the pages show them."""

from __future__ import annotations

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from swelter.errors import RegistryError
from swelter.kinds import StudyKind, kind_named
from swelter.registry import tags
from swelter.registry.aliases import CHALLENGER, CHAMPION, decision_on
from swelter.registry.listing import list_versions
from swelter.registry.reading import (
    children_of,
    find_version,
    study_files_in,
    study_run_of,
    versions_in,
)
from swelter.registry.store import existing
from swelter.report.page import Finding
from swelter.retraining.decision import Decision
from swelter.study.load import BASE
from swelter_flows.web.findings import ReportSummary, read_opening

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


class Version:
    """One version of a served model. What costs a look into the registry is read when asked for."""

    def __init__(self, stored: Any) -> None:
        self.stored = stored
        self.tags: Mapping[str, str] = stored.tags
        self.name: str = stored.name
        self.number: int = stored.version
        self.aliases: list[str] = sorted(stored.aliases)
        self.reference = f"{self.name}/{self.number}"
        self.study = self.tags[tags.STUDY]
        self.place = self.tags.get(tags.SITE) or self.tags[tags.REGION]
        self.variant = self.tags[tags.VARIANT]
        self.kind_name = self.tags[tags.KIND]
        self.first_day = self.tags.get(tags.FIRST_DAY, "")
        self.last_day = self.tags.get(tags.LAST_DAY, "")
        self.test_years = self.tags.get(tags.TEST_YEARS, "")
        self.skill_warning = self.tags.get(tags.SKILL_WARNING)
        self.pinned = self.tags.get(tags.PINNED)
        self.imported = self.tags.get(tags.IMPORTED)
        self.registered = datetime.fromtimestamp(stored.creation_timestamp / 1000, UTC)

    @property
    def kind(self) -> StudyKind:
        """Its kind of study."""
        return kind_named(self.kind_name)

    @property
    def is_main(self) -> bool:
        """Whether it is the model to use, of those for its place and variant."""
        return self.kind.is_main(self.name)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Its scores, by the names that its kind gives them."""
        return self.kind.scores(self.name, dict(sorted(self.stored.metrics.items())))

    @property
    def skill(self) -> str:
        """Its scores in a few words."""
        return self.kind.format_scores(self.scores)

    @cached_property
    def decision(self) -> Finding | None:
        """What a retraining made of it as a challenger, and why."""
        if not (stored := decision_on(self.stored)):
            return None
        keys = ("name", "outcome", "champion", "challenger", "against")
        headline = str(Decision(*(stored[key] for key in keys)))
        reasons = " ".join(stored["reasons"])
        return Finding(headline, reasons, "caution" if self.is_rejected else "result")

    @property
    def is_rejected(self) -> bool:
        """Whether a retraining kept the champion in its place."""
        return decision_on(self.stored).get("outcome") == "rejected"

    @cached_property
    def run(self) -> Any:
        """MLflow's run of its place and variant."""
        return existing().get_run(self.stored.run_id)

    @cached_property
    def edition(self) -> ReportFiles:
        """What changes when a later run replaces the report that is stored with it."""
        run = study_run_of(self.run, existing())
        return ReportFiles(run.info.artifact_uri, run.data.tags.get(tags.SHARED, ""), run)

    def has_the_report_of(self, other: Version) -> bool:
        """Say whether one run of the study wrote the report that is stored with both."""
        return self.edition.digests == other.edition.digests != ""

    def opening(self) -> ReportSummary:
        """Return the beginning of its report; an empty one if its bundle came without."""
        return _opening(self.edition)

    @cached_property
    def parts(self) -> list[Part]:
        """The versions that belong to it: its SHAP values, and its members with theirs."""
        found = versions_in(self.run, existing())
        return [Part(each) for each in found if each.name.startswith(f"{self.name}.")]

    def shap_files(self) -> list[Part]:
        """Return the SHAP values of the whole model."""
        own = (part for part in self.parts if part.stored.run_id == self.stored.run_id)
        return sorted((part for part in own if part.is_shap), key=lambda part: part.subject)

    def members(self) -> list[list[Member]]:
        """Return its members in the order of registration: a list for each registered name."""
        parts = defaultdict(list)
        for part in sorted(self.parts, key=lambda part: part.is_shap):
            parts[part.stored.run_id].append(part)
        members = defaultdict(list)
        for run in children_of(self.run, existing()):
            if own := parts[run.info.run_id]:
                members[own[0].stored.name].append(Member(self, run, own))
        return list(members.values())


@dataclass(frozen=True)
class Part:
    """A registered member, or a file of SHAP values."""

    stored: Any

    @property
    def reference(self) -> str:
        """``NAME/VERSION``."""
        return f"{self.stored.name}/{self.stored.version}"

    @property
    def subject(self) -> str:
        """What sets it apart from a version's other SHAP values, such as ``degrees``."""
        return str(self.stored.name).rpartition(".")[2].removesuffix("shap").rstrip("-")

    @property
    def is_shap(self) -> bool:
        """Whether it holds SHAP values."""
        return self.stored.tags.get(tags.ROLE) in SHAP_ROLES


@dataclass(frozen=True)
class Member:
    """One member of an ensemble."""

    ensemble: Version
    run: Any
    parts: Sequence[Part]
    """The model first."""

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
        return max(self.versions, key=lambda each: each.registered)

    @cached_property
    def champions(self) -> list[Version]:
        """The main model that is served for each place and variant."""
        return in_order(v for v in self.versions if CHAMPION in v.aliases and v.is_main)

    @cached_property
    def challengers(self) -> dict[str, Version]:
        """By their model's name."""
        return {each.name: each for each in self.versions if CHALLENGER in each.aliases}

    @cached_property
    def reported(self) -> Version:
        """The version whose report speaks for the study: the base variant's newest champion."""
        served = self.champions or self.versions
        return max(served, key=lambda each: (each.variant == BASE, each.registered))

    @cached_property
    def waiting(self) -> list[Version]:
        """The main challengers that nobody has judged yet."""
        return in_order(v for v in self.challengers.values() if v.is_main and not v.is_rejected)

    def is_report_mixed(self) -> bool:
        """Say whether that report also covers challengers, as when only some sites were promoted.

        A run registers its versions one after another, so only a few need be looked at.
        """
        own = self.reported
        others = sorted(self.challengers.values(), key=lambda each: each.registered)
        at = bisect.bisect(others, own.registered, key=lambda each: each.registered)
        near = {*others[max(at - 1, 0) : at + 1], *others[-1:]}
        return any(each.has_the_report_of(own) for each in near)

    def decided(self) -> list[Version]:
        """Return the main versions that a retraining judged, newest first."""
        judged = (v for v in self.versions if tags.DECISION in v.tags and v.is_main)
        return sorted(judged, key=lambda each: each.registered, reverse=True)


def in_order(versions: Iterable[Version]) -> list[Version]:
    """Return versions by place, with the base variant and the newest version first."""
    return sorted(versions, key=lambda v: (v.place, v.variant != BASE, v.name, -v.number))


def studies() -> list[Study]:
    """Return the registry's studies, the one with the newest version first."""
    versions = defaultdict(list)
    for each in map(Version, list_versions()):
        versions[each.study].append(each)
    found = [Study(name, own) for name, own in versions.items()]
    return sorted(found, key=lambda study: study.latest.registered, reverse=True)


def study_named(name: str) -> Study:
    """Return one study."""
    if not (versions := [Version(each) for each in list_versions(name)]):
        raise RegistryError(f"the registry has no study '{name}'.", "The front page lists them.")
    return Study(name, versions)


def find(references: Iterable[str]) -> list[Version | Member]:
    """Return the versions and members that ``NAME``, ``NAME@ALIAS`` or ``NAME/3`` stand for."""
    study = functools.cache(study_named)
    found: list[Version | Member] = []
    for reference in references:
        stored = find_version(reference)
        if tags.STUDY not in stored.tags:
            raise RegistryError(f"{reference} is not swelter's.", "See it in MLflow's pages.")
        own = [v for v in study(stored.tags[tags.STUDY]).versions if _holds(v, stored)]
        if not own:
            raise RegistryError(f"{reference} belongs to no model.", "See it in MLflow's pages.")
        version = own[0]
        if stored.run_id == version.stored.run_id:
            found.append(version)
        else:
            run = existing().get_run(str(stored.run_id))
            found.append(Member(version, run, [Part(stored)]))
    return found


def _holds(version: Version, other: Any) -> bool:
    """Say whether a registered version is this one, or one of its parts."""
    if other.name == version.name:
        return int(other.version) == version.number
    same_run = other.tags.get(tags.RUN) == version.stored.run_id
    return bool(same_run and other.name.startswith(f"{version.name}."))


@functools.lru_cache(maxsize=1000)
def _opening(edition: ReportFiles) -> ReportSummary:
    report = study_files_in(edition.run, existing()) / REPORT
    return read_opening(report) if report.is_file() else ReportSummary()
