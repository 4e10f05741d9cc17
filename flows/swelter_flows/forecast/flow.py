"""The forecast method, step by step, for every region and variant of a study."""

from dataclasses import dataclass

from swelter.forecasting.size import check_study
from swelter.forecasting.study import ForecastStudy
from swelter.forecasting.weekly_data import WeeklyData
from swelter.provenance import input_digest
from swelter_flows.engine.job import Job, Outcome
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import Call, Case, Stored, only
from swelter_flows.forecast import learning, preparing, summarising
from swelter_flows.forecast.learning import Setting, tuned_in
from swelter_flows.forecast.registration import record_of

ALL_REGIONS = "all regions"


@dataclass(frozen=True)
class Prepared:
    """One variant's weekly data, which its regions share."""

    study: ForecastStudy
    reduced: list[Stored]
    """The response's reduction, then the predictors'."""
    record: Stored
    past: Stored
    outside: Stored

    def setting(self, region: str) -> Setting:
        """Return what a region's forecasters learn from."""
        own = self.study
        return Setting(self.past, region, own.years, own.leads, own.extreme_weight, own.seed)


def run(job: Job) -> Outcome:
    """Prepare, tune, select, refit, blend and score, report and register."""
    board, data = prepare(job)
    study = {case: each.study for case, each in data.items()}
    setting = {case: each.setting(case.place) for case, each in data.items()}

    searches = board.many(
        "tune",
        "Tuning",
        lambda c: [learning.tune(setting[c], f, study[c].tuning.trials) for f in study[c].learners],
    )
    tuned = {
        case: {f.name: tuned_in(s, f) for f, s in zip(study[case].learners, found, strict=True)}
        for case, found in searches.items()
    }
    selections = board.many(
        "explain",
        "Selecting predictors",
        lambda c: [learning.select(setting[c], t, study[c].selection) for t in tuned[c].values()],
    )

    def fits(case: Case) -> list[Call]:
        selected = dict(zip(tuned[case], selections[case], strict=True))
        return [
            learning.fit(
                setting[case],
                tuned[case].get(each.name, dict.fromkeys(study[case].leads, each)),
                selected.get(each.name),
            )
            for each in study[case].forecasters
        ]

    fitted = board.many("train", "Fitting", fits)

    def scoring(c: Case) -> Call:
        weekly, earlier = (
            (data[c].record, data[c].reduced, data[c].outside),
            searches[c] + selections[c],
        )
        return summarising.score(c, study[c], setting[c], fitted[c], *weekly, earlier)

    scored = board.one("refit", "Blending and scoring", scoring)
    fields = {case.variant: data[case].reduced[1:] for case in scored}
    whole = summarising.report(list(scored.values()), fields, job.texts(board, study, "region"))
    records = [record_of(case, study[case], stored) for case, stored in scored.items()]
    return job.finish(board, board.lead("report", whole), records)


def check(job: Job) -> Outcome:
    """Prepare every variant, which finds all that could be wrong with the data, and fit nothing."""
    board, data = prepare(job)
    return job.checked(
        board,
        {
            c: WeeklyData.load(each.record.path).describe(c.place, each.study.years)
            for c, each in data.items()
        },
    )


def prepare(job: Job) -> tuple[StageRunner, dict[Case, Prepared]]:
    """Make each variant's weekly record. Only then are its regions known: a table names its own."""
    study = {
        Case(ALL_REGIONS, variant): each
        for variant, each in job.studies.items()
        if isinstance(each, ForecastStudy)
    }
    for each in study.values():
        check_study(each)
    board = StageRunner(study)

    def reductions(case: Case) -> list[Call]:
        own = study[case]
        return [
            preparing.reduce(
                board.reading(own, own.need(each)), each, own.years.train, response=not n
            )
            for n, each in enumerate(own.series())
        ]

    reduced = board.many("prepare", "Reading", reductions)
    record = board.one(
        "prepare",
        "Removing the trend",
        lambda c: preparing.join(reduced[c], only(study[c], "years", "response.harmonics")),
    )
    parts = board.many(
        "prepare",
        "Splitting the years",
        lambda c: [
            preparing.withhold(record[c], study[c].years.test[0]),
            preparing.outside(record[c], only(study[c], "outside", "years", "leads")),
        ],
    )
    own = (path for case in parts for path in study[case].own_files().values())
    board.inputs |= {path: input_digest(path) for path in own}
    data = {
        Case(region, c.variant): Prepared(study[c], reduced[c], record[c], *parts[c])
        for c in parts
        for region in WeeklyData.load(record[c].path).residuals
    }
    board.cases = list(data)
    return board, data
