import pytest

from mlcore import masks
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.monitor import Monitor
from mlcore.synthetic import films

ROLES = {4: "stone", 5: "spine", 6: "pelvis"}


class Keeper(Monitor):
    kept = None

    def save(self, data):
        self.kept = data

    def saved(self):
        return self.kept


@pytest.fixture
def keeper():
    return Keeper()


@pytest.fixture(scope="session")
def traced():
    """A generated film, with these labels traced."""

    def make(made, patient=0, labels=(4,)):
        counts = {label: masks.encode(made.mask(ROLES[label])) for label in labels}
        return TracedFrame(LoadedShot(made.picture, film=made.film), counts, patient, roles=ROLES)

    return make


@pytest.fixture(scope="session")
def kubs():
    return [films.kub(seed, 256, 320, ["kidney", "ureter", "bone", "pelvis"]) for seed in range(16)]
