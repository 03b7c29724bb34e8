import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.masks import encode
from mlcore.muon import orthogonalised
from mlcore.segmentation import losses, settings, uncertainty, unet, urosam
from mlcore.settings import chosen


def test_doubt_is_the_expected_loss_of_dice():
    doubts = [uncertainty.doubt(np.full((256, 256), chance)) for chance in (0.01, 1, 0.6, 0.4)]
    assert doubts == pytest.approx([0, 0, 0.25, 1], abs=0.005)


def test_entropy_is_in_bits_and_disagreement_is_lost_dice():
    assert uncertainty.bits(np.float32([0, 0.11, 0.5, 1])) == pytest.approx([0, 0.5, 1, 0], abs=0.001)
    passes = np.zeros((3, 100, 100), bool)
    assert uncertainty.disagreement(passes) == 0
    passes[:2, :50] = True
    assert uncertainty.disagreement(passes) == pytest.approx(1 / 3, abs=0.005)


def test_the_losses_have_their_textbook_values():
    logits, targets = torch.zeros(1, 1, 200, 200), torch.ones(1, 1, 200, 200)
    assert losses.dice_cross_entropy(logits, targets).item() == pytest.approx(np.log(2) + 1 / 3, abs=1e-3)
    assert losses.jaccard_cross_entropy(logits, targets).item() == pytest.approx(np.log(2) + 1 / 2, abs=1e-3)
    assert losses.focal(logits, targets).item() == pytest.approx(np.log(2) / 4, abs=1e-3)


@pytest.mark.parametrize("shape", [(16, 100), (100, 16)])
def test_an_update_is_orthogonalised(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(torch.randn(shape) * torch.logspace(0, 1, shape[1])).float())
    assert 0.6 < values.min() <= values.max() < 1.3


def test_urosam_drops_regions_under_40_percent_of_the_largest():
    mask = np.zeros((5, 100), bool)
    mask[0], mask[2, :40], mask[4, :39] = True, True, True
    assert urosam.large_regions(mask, 0.4).sum(1).tolist() == [100, 0, 40, 0, 0]


def test_urosam_puts_30_points_on_each_side_of_the_edge_and_3_within():
    y, x = np.mgrid[:128, :128]
    inside, outside = urosam.prompt_cells(np.hypot(x - 70, y - 50) < 30, margin=5)
    assert (len(inside), len(outside), inside[30].tolist()) == (33, 30, [70, 50])
    assert np.hypot(*(inside[:30] - (70, 50)).T) == pytest.approx(25, abs=1.5)
    assert np.hypot(*(outside - (70, 50)).T) == pytest.approx(35, abs=1.5)
    assert outside.mean(0) == pytest.approx((70, 50), abs=1)


@given(arrays(bool, (12, 12)).filter(np.any), st.floats(0.3, 8))
def test_urosams_points_lie_on_their_own_side_of_any_mask(mask, margin):
    inside, outside = urosam.prompt_cells(mask, margin)
    assert mask[inside[:, 1], inside[:, 0]].all()
    assert not mask[outside[:, 1], outside[:, 0]].any()


def test_unet_plus_plus_trains_with_focal_loss_and_its_targets_move_with_the_pictures():
    mask = np.zeros((90, 120), bool)
    mask[20:50, 60:100] = True
    frame = TracedFrame(LoadedShot(np.repeat(mask[..., None] * np.uint8(255), 3, 2)), {1: encode(mask)}, 1)
    options = {"steps": 1, "batch": 2, "height": 70, "width": 100, "architecture": "unet++", "loss": "focal"}
    model = unet.train([frame], seed=0, progress=lambda done, total: None, settings=options)
    picture, target, _ = model.lesson(frame)
    [pictures], targets = model.varied([picture.expand(16, -1, -1, -1)], target.expand(16, -1, -1, -1) / 255)
    assert targets.shape == (16, 1, 64, 96)
    assert ((pictures.mean(3) > 110) != (targets[:, 0] > 0.5)).float().mean() < 0.01
    assert ((targets > 0.5) != (target > 127)).float().mean() > 0.1


def test_settings_may_be_typed_as_text():
    values = chosen(settings.UNET, {"steps": " 1e3", "dropout": "0.2", "loss": "Focal"})
    assert (values["steps"], values["dropout"], values["loss"], values["batch"]) == (1000, 0.2, "focal", 7)
    assert chosen(settings.FAST, {"dino": "No"})["dino"] is False


@pytest.mark.parametrize(
    "given", [{"steps": 1.5}, {"steps": -1}, {"dropout": "nan"}, {"dropout": None}, {"dino": "maybe"}, {"stpes": 1}]
)
def test_a_bad_setting_is_refused_by_name(given):
    with pytest.raises(Refusal, match=next(iter(given))):
        chosen(settings.FAST, given)
