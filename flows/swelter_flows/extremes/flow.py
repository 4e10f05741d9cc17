"""The extremes method, step by step, for every site and variant of a study."""

import math
from collections.abc import Collection, Mapping
from datetime import date

from swelter.extremes.fit import EventNumbers
from swelter.extremes.preparation import ObservedEvent, PreparedSite
from swelter.extremes.study import ExtremesStudy
from swelter.extremes.synthesis import definition
from swelter.extremes.yearly_record import GLOBAL_MEAN
from swelter.registry.runs import RunToRegister
from swelter.results import Case, Results
from swelter_flows.engine.job import Job
from swelter_flows.engine.stages import Call, Stored
from swelter_flows.extremes import fitting, reporting
from swelter_flows.extremes.fitting import SiteData

ALL_SITES = "all sites"


def run(job: Job) -> Results:
    """Read the series, fit each case, then report and register."""
    data = _read(job)

    async def fit(case: Case) -> Stored:
        return await job.runner.submit(await _fitting(job, case, data))

    fitted = job.runner.for_each({case: fit(case) for case in data})
    texts = job.texts({case: job.studies[case.variant].at(case.place) for case in fitted})
    report = job.runner.run_once(reporting.report(list(fitted.values()), job.studies, texts))
    return job.finish(report, [_run_to_register(job, case, each) for case, each in fitted.items()])


def check(job: Job) -> dict[Case, str]:
    """Find each case's yearly extremes and its event, and fit nothing."""
    data = _read(job)

    def prepare(case: Case) -> PreparedSite:
        observed = None
        if twin := _observed_twin(job, case, data):
            seen = prepare(twin)
            observed = ObservedEvent(twin.variant, seen.record.event, seen.change, math.nan)
        return data[case].prepare(job.studies[case.variant], case.place, observed)

    async def describe(case: Case) -> str:
        return prepare(case).describe()

    return job.runner.for_each({case: describe(case) for case in data})


def _read(job: Job) -> dict[Case, SiteData]:
    """Read every series. Only then are all the sites known: a table may name its own."""
    runner = job.runner

    async def read(study: ExtremesStudy, site: str | None) -> SiteData:
        needs = study.covariate_needs()
        target, *others = await runner.submit_all(
            [
                fitting.read_target(runner.reading(study, study.target_need(site)), study.name),
                *(fitting.read_covariate(runner.reading(study, need)) for need in needs.values()),
            ]
        )
        return SiteData(target, dict(zip(needs, others, strict=True)))

    found = runner.for_each(
        {
            Case(site or ALL_SITES, variant): read(study, site)
            for variant, study in job.studies.items()
            for site in study.sites or [None]
        }
    )
    return {
        Case(site, case.variant): data
        for case, data in found.items()
        for site in fitting.sites_in(data.target)
    }


async def _fitting(job: Job, case: Case, data: Mapping[Case, SiteData]) -> Call:
    """Return a case's fit, to be run. A climate model's waits for that of the observations."""
    observed = None
    if twin := _observed_twin(job, case, data):
        seen = Results(await job.runner.submit(await _fitting(job, twin, data)) / "tables")
        facts, period = seen.table("fits").iloc[0], _numbers(seen).return_period.value
        same = data[case].covariates[GLOBAL_MEAN] == data[twin].covariates[GLOBAL_MEAN]
        observed = ObservedEvent(
            twin.variant, int(facts["event"]), float(facts["change"]), period, same
        )
    return fitting.fit(case, job.studies[case.variant].at(case.place), data[case], observed)


def _observed_twin(job: Job, case: Case, cases: Collection[Case]) -> Case | None:
    """Return, for a climate model's case, the first that has observations of the same event."""
    own = job.studies[case.variant]
    alike = (
        Case(case.place, variant)
        for variant, study in job.studies.items()
        if own.is_model and not study.is_model and definition(study) == definition(own)
    )
    return next((twin for twin in alike if twin in cases), None)


def _numbers(results: Results) -> EventNumbers:
    return EventNumbers.from_table(results.table("extremes"))


def _run_to_register(job: Job, case: Case, fitted: Stored) -> RunToRegister:
    study: ExtremesStudy = job.studies[case.variant].at(case.place)
    results = Results(fitted / "tables")
    facts = results.table("fits").iloc[0]
    metrics = {key: float(facts[key]) for key in ("event", "change", "years", "p_distribution")}
    for name, estimate in vars(_numbers(results)).items():
        metrics |= {name: estimate.value} if name == "magnitude" else estimate.named(name)
    return job.run_to_register(
        case,
        fingerprint=fitted.digest,
        params=study.model_dump(mode="json", exclude={"data"}),
        metrics=metrics,
        days=(date(facts["first_year"], 1, 1), date(facts["last_year"], 12, 31)),
        files=results.folder,
        models={"model": fitted / "model"},
    )
