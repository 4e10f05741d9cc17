import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from made_networks import planted, relative_error
from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.extension.networks.member import Plan
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.logistic import Logistic
from swelter_plugins.architectures.logistic.ridge import PENALTIES


@pytest.mark.parametrize(("shape", "scalars"), [((2, 6, 9), 2), ((1, 1, 1), 0), ((2, 20, 20), 1)])
def test_it_is_scikit_learns_fit_at_the_penalty_that_validation_prefers(shape, scalars):
    layout, inputs, extreme = planted(shape, scalars)
    train, held_out = np.r_[0:300, 50:120], np.arange(300, 400)
    plans, settings = [Plan(0, train, held_out)], Training(device="cpu")
    (member,) = train_members(Logistic(), layout, inputs, extreme, plans, settings)

    cells = inputs.fields.reshape(400, -1) / np.sqrt(shape[1] * shape[2])
    design = np.hstack([inputs.scalars, cells]).astype(float)
    weight = np.where(extreme, np.sqrt(7 * (1 / extreme[train].mean() - 1)), 1)

    def fitted(penalty):
        model = LogisticRegression(C=1 / (penalty * weight[train].sum()), tol=1e-8, max_iter=2000)
        return model.fit(design[train], extreme[train], weight[train])

    def held_out_loss(model):
        probability = model.predict_proba(design[held_out])
        return log_loss(extreme[held_out], probability, sample_weight=weight[held_out])

    best = min(map(fitted, PENALTIES), key=held_out_loss)
    found = Network.restore(Logistic(), layout, member.weights).log_odds(inputs)
    assert relative_error(found, best.decision_function(design)) < 0.01
    assert member.history.validation_loss.item() == pytest.approx(held_out_loss(best), rel=0.005)
