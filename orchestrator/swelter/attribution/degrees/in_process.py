"""A site's degrees in this process, with no cache, server or classifier, as for a notebook."""

from swelter.attribution.degrees.adjustment import Adjustment
from swelter.attribution.degrees.folds import Folds
from swelter.attribution.degrees.tables import Decades
from swelter.attribution.samples import Samples
from swelter.attribution.study import AttributionStudy
from swelter.util.reductions import numpy_reductions


@numpy_reductions()
def cross_fit(samples: Samples, study: AttributionStudy) -> Decades:
    """Train and explain every fold of what `read_samples` gave, and adjust the result."""
    folds = Folds(samples, study.training.folds, study.seed)
    members = folds.train(range(len(folds)), study.architecture, study.training)
    parts = [folds.explain(*each, study.architecture, study.explainer) for each in members.items()]
    days = folds.join(parts)
    return Decades(Adjustment.fit(days, study), days, study)
