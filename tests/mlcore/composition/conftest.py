import numpy as np
import pytest

from mlcore import masks, synthetic
from mlcore.examples import KnownStone, LoadedShot, Sighting


@pytest.fixture(scope="session")
def specimens():
    """Four patients each of two kinds, alternating, with a surface and a section. Their features are kept."""
    made = []
    for patient in range(8):
        kind, sightings = ("whewellite", "uric acid")[patient % 2], []
        for view in ("surface", "section"):
            scene = synthetic.Clip(patient, kind, 320, 240, view=view).at(0)
            sightings.append(Sighting(LoadedShot(scene.picture), masks.encode(scene.mask()), view))
        made.append(KnownStone(sightings, kind, patient))
    return made


@pytest.fixture
def on_noise():
    """Gives a sighting with the same stone on a background of noise."""

    def replaced(sighting):
        shot = sighting.shot
        noise = np.random.default_rng(0).integers(256, size=shot.pixels().shape, dtype=np.uint8)
        is_stone = masks.decode(sighting.counts, shot.height, shot.width)[..., None]
        return sighting._replace(shot=LoadedShot(np.where(is_stone, shot.pixels(), noise)))

    return replaced
