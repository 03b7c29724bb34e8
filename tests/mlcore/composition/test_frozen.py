import numpy as np
import pytest
import torch
from torchvision.models import alexnet

from mlcore.composition import backbones, frozen
from mlcore.composition.patches import Patch
from mlcore.errors import Refusal


def test_whitening_by_hand():
    pixels = np.uint8([[[10, 50, 7], [30, 50, 7]], [[10, 90, 7], [30, 90, 7]]])
    found = backbones.whitened(Patch(pixels, np.ones((2, 2), bool), np.s_[:, :]), 2)
    assert found.tolist() == [[[-1, -1, 0], [1, -1, 0]], [[-1, 1, 0], [1, 1, 0]]]


def test_augmentation_gives_seven_different_copies():
    image = np.random.default_rng(0).normal(size=(32, 32, 3)).astype(np.float32)
    copies = backbones.copies(image, np.random.default_rng(0))
    assert {each.shape for each in copies} == {image.shape}
    assert len({each.tobytes() for each in [image, *copies]}) == 1 + backbones.COPIES == 8


def test_alexnet_trains_only_on_the_weights_that_are_supplied(specimens, tmp_path, monkeypatch):
    def train():
        settings = {"patches_per_frame": 1, "epochs": 1}
        return frozen.ALEXNET.train(specimens[:4], seed=0, progress=lambda done, total: None, settings=settings)

    monkeypatch.setenv("LITHOTRACE_WEIGHTS", str(tmp_path))
    with pytest.raises(Refusal, match="ImageNet weights are not on this machine"):
        train()
    file = tmp_path / "alexnet-owt-7be5be79.pth"
    file.write_bytes(b"half a download")
    with pytest.raises(Refusal, match="damaged"):
        train()
    # A stand-in with the real file's names and shapes shows the loading, and says nothing about accuracy.
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in alexnet().state_dict().items() if name.startswith("features")}
    state = {name: torch.randn(shape) / 50 for name, shape in shapes.items()}
    torch.save(state, file)
    try:
        assert sum(train().predict(specimens[0].sightings).chances.values()) == pytest.approx(1)
        assert backbones.ALEXNET.network().features[0].weight.cpu().equal(state["features.0.weight"])
    finally:
        backbones._network.cache_clear()
