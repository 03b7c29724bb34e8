import pytest

from annotate.papillae import services
from tests import factories


@pytest.fixture
def shapes():
    """A papilla of 1,000 pixels, with a plaque of so many percent and, if asked, a plug of 1%."""

    def made(frame, percent=0, *, plug=False):
        drawn = [factories.shape(frame, (5, 5, 55, 25), label="papilla")]
        if percent:
            drawn.append(factories.shape(frame, (10, 10, 10 + percent, 20), label="plaque", number=2))
        return drawn + [factories.shape(frame, (50, 10, 52, 15), label="plug", number=3)] * plug

    return made


@pytest.fixture
def marked(study, tracer):
    """Marks a new still, and gives the papilla and that frame."""

    def mark(place="left upper", *, not_seen=False, **options):
        frame, (side, pole) = factories.frame(study, **options), place.split()
        where = {"side": side, "pole": pole, "number": None, "not_seen": not_seen}
        return services.mark(recording=frame.recording, time_ms=0, user=tracer, **where), frame

    return mark


@pytest.fixture
def coverage(client, reviewer):
    def of(patient):
        client.force_login(reviewer)
        return client.get(f"/api/patients/{patient.pk}/coverage/").json()

    return of
