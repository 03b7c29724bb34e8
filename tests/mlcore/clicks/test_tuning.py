import numpy as np
import pytest
import torch

from mlcore import masks, synthetic
from mlcore.clicks import tuning
from mlcore.clicks.lessons import lessons
from mlcore.clicks.network import TunedNetwork
from mlcore.errors import Refusal
from mlcore.evaluation import clicks
from mlcore.examples import LoadedShot, TracedShape
from mlcore.sam import graphs, networks, simulation, variants
from mlcore.sam.decoder import Decoder
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point

STONE, FIELD = 7, 9


def train(shapes, **settings):
    return tuning.train(shapes, seed=0, progress=lambda *_: None, settings=settings)


def traced(seed):
    """Two labels under one click: the stone, and a disc round it that has no edge in the picture."""
    scene = synthetic.scene(seed, "uric acid")
    shot, stone = LoadedShot(scene.picture), scene.mask()
    y, x = np.argwhere(stone).mean(0)
    down, across = np.indices(stone.shape)
    disc = np.hypot(across - x, down - y) < 1.6 * np.sqrt(stone.sum() / np.pi)
    shapes = [TracedShape(shot, label, masks.encode(mask), seed) for label, mask in ((STONE, stone), (FIELD, disc))]
    return shapes, Point(x, y, True), {STONE: stone, FIELD: disc}


def test_one_click_follows_the_label_on_an_unseen_frame():
    shapes = [shape for seed in range(5) for shape in traced(seed)[0]]
    model = train([*shapes, TracedShape(shapes[0].shot, 1, shapes[0].counts, 0)], steps=30)
    assert model.settings["labels"] == [STONE, FIELD]
    decoder = tuning.load(model.dump(), model.settings).decoder
    (stone, disc), point, truths = traced(11)
    found = {label: clicks.answering(decoder, stone.shot, label)([point], None) for label in truths}
    assert simulation.iou(found[STONE], truths[STONE]) > 0.85
    assert simulation.iou(found[FIELD], truths[FIELD]) > 0.65 > simulation.iou(found[STONE], truths[FIELD])
    assert clicks.needed(decoder, disc) < clicks.needed(
        Decoder(graphs.decoder_graph(variants.variant()).read_bytes()), disc
    )


def test_an_overflow_in_one_optimisers_float16_gradients_spoils_no_weight(monkeypatch):
    """As on a GPU without bfloat16. Only the loss scaling is switched on, since a processor is slow at float16."""
    scaler, loss = torch.GradScaler, tuning._loss
    monkeypatch.setattr(torch, "GradScaler", lambda device, enabled: scaler(device))
    network = TunedNetwork(networks.decoder_network(variants.variant()), 512, 2)
    monkeypatch.setattr(tuning, "_loss", lambda *given: loss(*given) + 1e38 * network.labels.sum())
    coming = lessons(traced(0)[0], np.random.default_rng(0))
    assert len(list(tuning._Tuning(network, [STONE, FIELD], 3e-4).run(coming, 2))) == 2
    assert all(weights.isfinite().all() for weights in network.parameters())


def test_the_original_sam_can_be_tuned(monkeypatch):
    shot, mask = LoadedShot(np.zeros((60, 100, 3), np.uint8), variant="sam-vit-b"), np.tri(60, 100, dtype=bool)
    monkeypatch.setattr(shot, "embedding", lambda: Embedding.blank(1024))
    monkeypatch.setattr(tuning, "_BATCH", 1)
    model = train([TracedShape(shot, STONE, masks.encode(mask), 0)] * 5, steps=1)
    assert clicks.answering(model.decoder, shot, STONE)([Point(5, 50, True)], None)[50, 5]


@pytest.mark.parametrize(
    ("needed", "patients", "steps"), [(2, 5, 10), (4, 5, 30), (simulation.FAILED, 5, 30), (4, 1, 12)]
)
def test_steps_follow_what_there_is_to_gain_and_the_variety_of_shapes(monkeypatch, needed, patients, steps):
    monkeypatch.setattr(clicks, "needed", lambda *_: needed)
    shapes = [shape for turn in range(5) for shape in traced(turn % patients)[0]]
    assert tuning._worthwhile_steps(shapes, lambda *_: None) == steps


def test_refusals(monkeypatch):
    stone = traced(2)[0][0]
    with pytest.raises(Refusal, match="needs 5 approved shapes"):
        train([stone] * 4)
    with pytest.raises(Refusal, match="nothing to gain"):
        train([stone] * 5)
    stone.shot.embedding().coarse[0] = np.nan
    with pytest.raises(Refusal, match="diverged"):
        train([stone] * 5, steps=1)
