import numpy as np
import pytest
import torch

from mlcore.composition import urosam


def test_the_commonest_class_must_pass_the_threshold_and_others_need_not():
    assert urosam.choose(np.array([0.55, 0.15, 0.3]), 0, 0.6) == 2
    assert urosam.choose(np.array([0.65, 0.15, 0.2]), 0, 0.6) == 0
    assert urosam.choose(np.array([0.3, 0.4, 0.3]), 0, 0.6) == 1


def test_the_threshold_is_the_lowest_that_helps_most():
    votes = np.array([[0.95, 0.05], [0.75, 0.25], [0.55, 0.45], [0.2, 0.8]])
    assert urosam.best_threshold(votes, np.array([0, 0, 1, 1]), 0) == 0.6
    assert urosam.best_threshold(votes, np.array([0, 0, 0, 1]), 0) == 0


def test_passing_only_the_stones_cells_equals_masked_attention_with_a_masked_residual():
    torch.manual_seed(0)
    network, cells, is_stone = urosam.Network(3), torch.randn(1, 20, 256), torch.arange(20) % 3 == 0
    parts = (layer(cells) for layer in (network.queries, network.keys, network.values))
    attended = torch.nn.functional.scaled_dot_product_attention(*parts, attn_mask=is_stone[None])
    expected = (attended + cells * is_stone[:, None])[:, is_stone].mean(1)
    assert torch.allclose(network.pooled(cells[:, is_stone]), expected, atol=1e-5)


def test_frames_vote_on_the_embeddings_that_are_already_there(specimens):
    model = urosam.train(specimens[:6], seed=0, progress=lambda done, total: None)
    seen = [*specimens[0].sightings, specimens[2].sightings[0], specimens[1].sightings[0]]
    assert model.classes == ["uric acid", "whewellite"]
    assert model.votes(seen) == pytest.approx([0.25, 0.75], abs=0.002)
    assert model.predict(seen).likeliest == "whewellite"


def test_a_single_frame_is_not_sure_merely_for_being_unanimous(specimens):
    settings = {"epochs": 1, "learning_rate": 1e-5, "threshold": False, "sure_from": 0.8}
    untaught = urosam.train(specimens[:6], seed=0, progress=lambda done, total: None, settings=settings)
    assert not untaught.predict(specimens[7].sightings[:1]).is_sure
