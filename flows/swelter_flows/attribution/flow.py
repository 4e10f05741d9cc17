"""The attribution method, step by step, for every site and variant of a study."""

import dataclasses
import json
from collections.abc import Mapping

from swelter.attribution.study import AttributionStudy
from swelter.errors import DataError
from swelter.tables import read_table
from swelter_flows.attribution import learning, preparing, summarising
from swelter_flows.attribution.learning import Setting, Trained, trained_in
from swelter_flows.attribution.registration import record_of
from swelter_flows.compute.workers import members_per_call
from swelter_flows.engine.job import Job, Outcome
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import Call, Case, Stored, only

# Maps are summed within a call, so this must not depend on the machine.
EXPLAINED_PER_CALL = 5
Studies = Mapping[Case, AttributionStudy]


def cells_of(job: Job) -> dict[Case, AttributionStudy]:
    """Return, for each site and variant, the study of that site alone."""
    cases = {
        Case(site, variant): study.at(site)
        for variant, study in job.studies.items()
        if isinstance(study, AttributionStudy)
        for site in study.sites
    }
    sites = list(dict.fromkeys(case.place for case in cases))
    return dict(sorted(cases.items(), key=lambda item: sites.index(item[0].place)))


def run(job: Job) -> Outcome:
    """Prepare, tune, train, explain, refit, report and register."""
    study = cells_of(job)
    board = StageRunner(study)
    setting = prepare(board, study)
    correlated = board.many("prepare", "Correlating soil", lambda c: _correlations(board, study[c]))

    tuned = board.many("tune", "Tuning", lambda c: _tuning(setting[c], study[c].tuning.trials))
    for case, results in tuned.items():
        for result in results:
            best = json.loads((result / "best.json").read_text())
            training = setting[case].training.model_copy(update=best)
            setting[case] = dataclasses.replace(setting[case], training=training)

    def baseline_and_members(case: Case) -> list[Call]:
        simple = dataclasses.replace(setting[case], architecture=study[case].baseline)
        members = _training(setting[case], study[case].training.members, refit=False)
        return [learning.train(simple, range(1)), *members]

    trained = board.many("train", "Training", baseline_and_members)
    baseline = {case: Trained(results[0], 0) for case, results in trained.items()}
    members = {case: trained_in(results[1:]) for case, results in trained.items()}
    scored = board.one(
        "train", "Scoring", lambda c: summarising.score(setting[c], members[c], baseline[c])
    )

    def explanations_and_check(case: Case) -> list[Call]:
        explainer, second = study[case].explainer, study[case].second_explainer
        return [
            *(
                learning.explain(setting[case], explainer, some, study[case].member_maps)
                for some in _batches(members[case])
            ),
            learning.check(setting[case], (explainer, second), members[case][0]),
        ]

    explained = board.many("explain", "Explaining", explanations_and_check)
    checked = {case: results.pop() for case, results in explained.items()}

    refits = board.many(
        "refit", "Refitting", lambda c: _training(setting[c], study[c].training.refits, refit=True)
    )
    refitted = board.many(
        "refit",
        "Explaining refits",
        lambda c: [
            learning.explain_refits(setting[c], study[c].explainer, some, scored[c])
            for some in _batches(trained_in(refits[c]))
        ],
    )

    def summary_and_models(c: Case) -> list[Call]:
        others = [checked[c], *tuned[c], *correlated[c]]
        return [
            summarising.summarise(
                c, study[c], setting[c], scored[c], explained[c], refitted[c], others
            ),
            summarising.package(c, study[c], setting[c], members[c], scored[c]),
        ]

    finished = board.many("report", "Summarising", summary_and_models)
    summaries = [summary for summary, _ in finished.values()]
    report = board.lead("report", summarising.report(summaries, job.texts(board, study, "site")))
    records = [
        record_of(c, study[c], summary, models, explained[c], tuned[c])
        for c, (summary, models) in finished.items()
    ]
    return job.finish(board, report, records, [each / "shap" for each in summaries])


def check(job: Job) -> Outcome:
    """Prepare every case, which finds all that could be wrong with the data, and train nothing."""
    study = cells_of(job)
    board = StageRunner(study)
    setting = prepare(board, study)
    return job.checked(board, {case: _describe(each) for case, each in setting.items()})


def prepare(board: StageRunner, study: Studies) -> dict[Case, Setting]:
    """Read the sources and make each case's samples."""

    def readings(case: Case) -> list[Call]:
        own = study[case]
        fields = only(own, "years", "circulation", "target.months")
        needs = own.site_needs(case.place).values()
        return [
            preparing.make_fields(board.reading(own, own.circulation_need()), fields),
            *(preparing.read_site(board.reading(own, need)) for need in needs),
        ]

    read = board.many("prepare", "Reading", readings)
    shared = preparing.shared_series({case: target for case, (_, target, *_) in read.items()})

    def samples(case: Case) -> Call:
        if case in shared:
            raise DataError(
                f"data.{study[case].target.data} holds one series of tasmax, so the sites "
                f"{', '.join(shared[case])} would all get the same extreme days.",
                "Give a table with a site column, or each site a study of its own.",
            )
        fields, *local = read[case]
        data: dict[str, Stored] = dict(zip(study[case].site_needs(case.place), local, strict=True))
        blocks = "seed", "sites", "years", "target", "circulation", "land", "forcing", "extras"
        return preparing.make_samples(data, fields, case.place, only(study[case], *blocks))

    # A member does not depend on how many others there are.
    alone = {"members": 1, "refits": 0}
    return {
        case: Setting(
            site,
            read[case][0],
            study[case].architecture,
            study[case].training.model_copy(update=alone),
            study[case].seed,
        )
        for case, site in board.one("prepare", "Labelling", samples).items()
    }


def _describe(setting: Setting) -> str:
    lines = [setting.samples().describe(), *read_table(setting.site / "notes.csv")["note"]]
    for variable, gaps in read_table(setting.site / "gaps.csv").groupby("variable", sort=False):
        years = ", ".join(f"{row.year}: {row.missing}" for row in gaps.itertuples())
        lines.append(f"Days without {variable}, by year. {years}")
    return "\n  ".join(lines)


def _correlations(board: StageRunner, study: AttributionStudy) -> list[Call]:
    (site,) = study.sites
    if not (needs := study.correlation_needs(site)):
        return []
    soil, weather = (board.reading(study, need) for need in needs)
    periods, required = only(study, "years", "target.months"), study.soil_correlations is not None
    return [preparing.correlate_soil(soil, weather, periods, required=required)]


def _tuning(setting: Setting, trials: int) -> list[Call]:
    return [learning.tune(setting, trials)] if trials else []


def _training(setting: Setting, count: int, *, refit: bool) -> list[Call]:
    step = members_per_call(setting.training.device)
    batches = (range(first, min(first + step, count)) for first in range(0, count, step))
    return [learning.train(setting, numbers, refit=refit) for numbers in batches]


def _batches(networks: list[Trained]) -> list[list[Trained]]:
    starts = range(0, len(networks), EXPLAINED_PER_CALL)
    return [networks[first : first + EXPLAINED_PER_CALL] for first in starts]
