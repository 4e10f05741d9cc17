import numpy as np
import pytest
import torch
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from made_networks import plan, planted
from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.errors import StudyError
from swelter.extension.networks.network import Network
from swelter.extension.networks.passes import CPU_PASS
from swelter_plugins.architectures.timm import Timm


def untrained(architecture, shape, scalars=1):
    return Network.untrained(architecture, planted(shape, scalars, days=2)[0], seed=0)


def test_the_default_backbone_learns_a_planted_rule():
    layout, inputs, extreme = planted()
    settings = Training(epochs=4, learning_rate=0.003, device="cpu")
    (member,) = train_members(Timm(), layout, inputs, extreme, [plan(0)], settings)
    found = Network.restore(Timm(), layout, member.weights).log_odds(inputs.take(slice(300, 400)))
    assert roc_auc_score(extreme[300:], found) > 0.85


@pytest.mark.parametrize(
    ("backbone", "options", "shape"),
    [
        ("test_convnext", {}, (1, 1, 1)),
        ("test_convnext", {}, (3, 58, 125)),
        ("test_efficientnet", {}, (7, 33, 5)),
        ("test_vit", {}, (2, 35, 65)),
        ("test_vit", {"patch_size": 14}, (2, 31, 63)),
    ],
)
def test_every_cell_reaches_the_output(backbone, options, shape):
    module = untrained(Timm(backbone=backbone, options=options), shape, scalars=0).module.double()
    random = torch.Generator().manual_seed(0)
    fields = torch.randn(2, *shape, generator=random).double().requires_grad_()
    embedding = module.encode(fields)
    embedding.backward(torch.randn(embedding.shape, generator=random).double())
    assert fields.grad.abs().sum(dim=0).min() > 0


def test_options_reach_the_backbone():
    narrow = Timm(backbone="test_convnext", options={"dims": [8, 8, 8, 24]})
    embedding = untrained(narrow, (2, 6, 9)).encode(np.zeros((3, 2, 6, 9), np.float32))
    assert embedding.shape == (3, 24)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"backbone": "resnett18"}, "The nearest are resnet18"),
        ({"backbone": "resnet18.a1_in1k"}, "no tag or address"),
        ({"backbone": "hf-hub:timm/resnet18"}, "no tag or address"),
        ({"backbone": "local-dir:weights"}, "no tag or address"),
        ({"options": {"pretrained": True}}, "load nothing. Drop pretrained"),
        ({"options": {"pretrained_cfg_overlay": {"file": "a.pt"}}}, "load nothing"),
        ({"options": {"checkpoint_path": "weights"}}, "load nothing"),
        ({"options": {"in_chans": 3}}, "swelter sets in_chans"),
        ({"options": {"block_args": {"file": "a.pt"}}}, "block_args must be"),
        ({"options": {"act_layer": "../relu"}}, "act_layer must be"),
        ({"options": {"layers": [10**9, 1, 1, 1]}}, "a number up to 16,384"),
        ({"options": {"drop_paht_rate": 0.1}}, "cannot build test_resnet .*drop_paht_rate"),
        ({"backbone": "test_vit", "options": {"embed_dim": 16_384}}, "smaller backbone"),
    ],
)
def test_a_bad_block_is_refused_with_its_cause(block, message):
    with pytest.raises(ValidationError, match=message):
        Timm(**block)


def test_a_backbone_that_cannot_see_the_whole_grid_is_refused():
    misfit = Timm(backbone="test_vit", options={"patch_size": 100})
    with pytest.raises(StudyError, match=r"1 fields of 158 x 9 cells .*another backbone"):
        untrained(misfit, (1, 158, 9))


def test_the_canvas_grows_until_the_stride_drops_nothing():
    # On the first canvas, 96 x 96, patches of 5 leave out a row and a column without complaint.
    odd_patches = Timm(backbone="test_convnext", options={"patch_size": 5})
    module = untrained(odd_patches, (1, 96, 96), scalars=0).module
    assert module.trunk[0](torch.zeros(1, 1, 96, 96)).shape[2:] == (128, 128)


def test_a_small_grid_on_a_large_canvas_is_passed_a_few_days_at_a_time():
    network = untrained(Timm(backbone="test_vit", options={"patch_size": 80}), (2, 6, 9))
    shapes = []
    network.module.trunk[0].register_forward_hook(lambda *call: shapes.append(call[-1].shape))
    network.encode(np.zeros((30, 2, 6, 9), np.float32))
    assert {shape[2:] for shape in shapes} == {(160, 160)}
    assert max(shape.numel() for shape in shapes) <= CPU_PASS[0]
