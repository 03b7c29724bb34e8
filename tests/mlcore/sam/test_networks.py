"""Our rearranged and converted networks against the libraries' own."""

import numpy as np
import pytest
import torch
from segment_anything import SamPredictor

from mlcore import synthetic
from mlcore.sam import encoder, graphs, networks
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement
from mlcore.sam.variants import variant

CROP = (40, 0, 280, 240)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def network():
    return networks.EncoderNetwork(variant())


@pytest.fixture(scope="module")
def embedding():
    return encoder.load().embed(synthetic.scene().picture, CROP)


def test_the_encoder_matches_transformers(network, embedding):
    square = torch.from_numpy(Placement(variant(), CROP).picture(synthetic.scene().picture))[None]
    expected = network.model.get_image_embeddings(((square - network.mean) / network.spread).permute(0, 3, 1, 2))
    for exact, converted, reference in zip(network(square), vars(embedding).values(), expected, strict=True):
        assert error(exact.numpy(), reference.numpy()) < 1e-4
        assert error(converted, reference[0].numpy()) < 0.07


def test_an_embedding_survives_storage(embedding):
    for name, values in vars(Embedding.from_bytes(embedding.to_bytes())).items():
        assert values.dtype == np.float16
        assert np.array_equal(values, getattr(embedding, name))


@pytest.mark.parametrize("box", [None, (100, 60, 220, 180)])
@pytest.mark.parametrize("has_prior", [False, True])
def test_the_decoder_matches_transformers(network, embedding, box, has_prior):
    placement, points = Placement(variant(), CROP), [Point(160, 120, True), Point(70, 100, False)]
    prior = placement.shrink(synthetic.scene().mask(), 128) if has_prior else None
    found = Decoder(graphs.decoder_graph(variant()).read_bytes()).logits(embedding, placement, points, box, prior)

    def pixels(places):
        return torch.from_numpy(placement.points(places) - 0.5)

    model = network.model
    sparse, dense = model.prompt_encoder(
        pixels([point[:2] for point in points])[None, None],
        torch.tensor([[[1, 0]]]),
        box and pixels([box[:2], box[2:]]).view(1, 1, 4),
        torch.from_numpy(6 * prior - 3)[None, None] if has_prior else None,
    )
    *detail, coarse = (torch.from_numpy(values).float()[None] for values in vars(embedding).values())
    positions = model.get_image_wide_positional_embeddings()
    logits, scores, *_ = model.mask_decoder(coarse, positions, sparse, dense, True, detail)
    assert error(np.array(found[1:]), logits[0, 0, scores[0, 0].argsort(descending=True)].numpy()) < 1e-3


@pytest.mark.parametrize("box", [None, (100, 60, 220, 180)])
def test_the_original_sam_decodes_as_segment_anything_does(original, box):
    stock, decoder = original
    coarse = stock.features[0].half().numpy()
    embedding = Embedding(**vars(Embedding.blank(1024)) | {"coarse": coarse})
    placement = Placement(variant("sam-vit-b"), (0, 0, 320, 240))
    # segment-anything adds half a model pixel to each coordinate.
    shift = 0.5 * 320 / 1024
    _, scores, logits = stock.predict(np.array([[160, 120]]) - shift, np.array([1]), box and np.array(box) - shift)
    found = decoder.logits(embedding, placement, [Point(160, 120, True)], box, None)
    assert error(np.array(found[-3:]), logits[np.argsort(-scores)]) < 1e-3
    assert next(decoder.masks(embedding, placement, Prompt([Point(160, 120, True)], box), (240, 320)))[120, 160]


@pytest.fixture(scope="module")
def original():
    """Its encoder takes too long for a test, so the features are noise."""
    stock = SamPredictor(networks.original_sam(variant("sam-vit-b")))
    stock.features = (torch.randn(1, 256, 64, 64, generator=torch.Generator().manual_seed(0)) / 6).half().float()
    stock.original_size, stock.input_size, stock.is_image_set = (240, 320), (768, 1024), True
    return stock, Decoder(graphs.decoder_graph(variant("sam-vit-b")).read_bytes())
