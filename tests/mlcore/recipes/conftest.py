import pytest

from mlcore import masks, synthetic
from mlcore.examples import KnownStone, LoadedShot, Sighting, TracedFrame


@pytest.fixture(scope="session")
def stones():
    """Four patients each of two kinds, alternating, with one frame each."""
    made = []
    for patient in range(8):
        kind = ("whewellite", "uric acid")[patient % 2]
        scene = synthetic.scene(patient, kind)
        made.append(KnownStone([Sighting(LoadedShot(scene.picture), masks.encode(scene.mask()))], kind, patient))
    return made


@pytest.fixture(scope="session")
def traced(stones):
    return [TracedFrame(stone.sightings[0][0], {7: stone.sightings[0][1]}, stone.patient) for stone in stones]
