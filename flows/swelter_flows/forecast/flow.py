"""The forecast method, step by step, for every region and variant of a study."""

from swelter.forecasting.size import check_study
from swelter.forecasting.study import ForecastStudy
from swelter.forecasting.weekly_data import WeeklyData
from swelter.results import Case, Results
from swelter_flows.engine.job import Job
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import Stored, only
from swelter_flows.forecast import learning, preparing, reporting, summarising
from swelter_flows.forecast.learning import RegionData, tuned_in
from swelter_flows.forecast.preparing import VariantData
from swelter_flows.forecast.registration import run_to_register

ALL_REGIONS = "all regions"


def run(job: Job) -> Results:
    """Prepare each variant and forecast each of its regions, then report and register."""
    runner, data = job.runner, prepare(job)
    studies = {case: job.studies[case.variant] for case in data}
    scored = runner.for_each({c: forecast(runner, c, studies[c], data[c]) for c in data})
    fields = {case.variant: data[case].predictors for case in scored}
    texts = job.texts({case: studies[case] for case in scored})
    report = runner.run_once(reporting.report(list(scored.values()), fields, texts))
    return job.finish(report, [run_to_register(job, case, each) for case, each in scored.items()])


def check(job: Job) -> dict[Case, str]:
    """Prepare every variant, which finds all that could be wrong with the data, and fit nothing."""
    return {
        case: WeeklyData.load(data.weekly.path).describe(
            case.place, job.studies[case.variant].years
        )
        for case, data in prepare(job).items()
    }


async def forecast(
    runner: StageRunner, case: Case, study: ForecastStudy, data: VariantData
) -> Stored:
    """Tune one region's forecasters, select their predictors, fit them, blend and score."""
    region = RegionData(
        data.past, case.place, study.years, study.leads, study.extreme_weight, study.seed
    )
    trials = study.tuning.trials
    searches = await runner.submit_all(learning.tune(region, f, trials) for f in study.learners)
    tuned = {f.name: tuned_in(found, f) for f, found in zip(study.learners, searches, strict=True)}

    selections = await runner.submit_all(
        learning.select(region, by_lead, study.selection) for by_lead in tuned.values()
    )
    selected = dict(zip(tuned, selections, strict=True))

    as_written = {each.name: dict.fromkeys(study.leads, each) for each in study.forecasters}
    fits = await runner.submit_all(
        learning.fit(region, by_lead, selected.get(name))
        for name, by_lead in (as_written | tuned).items()
    )
    tables = [*searches, *selections]
    return await runner.submit(summarising.score(case, study, region, fits, data, tables))


def prepare(job: Job) -> dict[Case, VariantData]:
    """Make each variant's weekly data. Only then are its regions known: a table names its own."""
    for study in job.studies.values():
        check_study(study)
    variants = job.runner.for_each(
        {Case(ALL_REGIONS, name): _weekly(job.runner, study) for name, study in job.studies.items()}
    )
    return {
        Case(region, case.variant): data
        for case, data in variants.items()
        for region in WeeklyData.load(data.weekly.path).residuals
    }


async def _weekly(runner: StageRunner, study: ForecastStudy) -> VariantData:
    response, *predictors = await runner.submit_all(
        preparing.reduce(
            runner.reading(study, study.need(series)), series, study.years.train, response=not n
        )
        for n, series in enumerate(study.series())
    )
    trend_settings = only(study, "years", "response.harmonics")
    weekly = await runner.submit(preparing.join([response, *predictors], trend_settings))
    past = runner.submit(preparing.withhold(weekly, study.years.test[0]))
    outside = runner.submit(preparing.outside(weekly, only(study, "outside", "years", "leads")))
    return VariantData(response, predictors, weekly, await past, await outside)
