import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from annotate.accounts.services import invite
from annotate.studies import protocols, services
from annotate.studies.models import Role, Study
from mlcore.errors import Refusal
from tests import factories


def test_a_new_study_has_the_default_labels_with_stones_on_top(study):
    assert [(label.index, label.name) for label in study.labels.all()] == [
        (1, "stone"),
        (2, "papilla"),
        (3, "plaque"),
        (4, "plug"),
    ]
    assert [label.name for label in study.labels.order_by("order")] == ["papilla", "plaque", "plug", "stone"]
    assert study.labels.get(name="plaque").within.name == "papilla"


def test_a_command_finds_a_study_by_either_name(db):
    study = services.find_study("Stone Bank", create=lambda: "endoscopy")
    assert services.find_study("stone-bank") == services.find_study("STONE BANK", create=str) == study
    with pytest.raises(Refusal, match="Studies: stone-bank"):
        services.find_study("other")


def test_only_a_superuser_creates_studies(client, admin):
    client.force_login(admin)
    assert client.post("/api/studies/", {"name": "Second"}).status_code == 403
    admin.is_superuser = True
    admin.save()
    assert client.post("/api/studies/", {"name": "Second"}).json()["slug"] == "second"
    assert "exists already" in client.post("/api/studies/", {"name": "second"}).json()["detail"]


def test_the_encoder_is_fixed_by_the_first_frame(client, study, admin):
    client.force_login(admin)

    def choose(encoder):
        return client.patch(f"/api/studies/{study.slug}/", {"encoder": encoder}, content_type="application/json")

    assert choose("sam-vit-b").status_code == 200
    factories.frame(study)
    assert choose("sam2.1-tiny-512").status_code == 400
    assert Study.objects.get().encoder == "sam-vit-b"


def test_a_label_that_frames_were_traced_with_stays(study, admin):
    stone, plaque, plug = (study.labels.get(name=name) for name in ("stone", "plaque", "plug"))
    factories.approved(factories.frame(study), complete_labels=[stone.pk, plaque.pk])
    for label in (stone, plaque):
        with pytest.raises(Refusal, match="stays"):
            services.remove_label(label=label, by=admin)
    services.remove_label(label=plug, by=admin)
    assert study.labels.count() == 3


def test_labels_are_checked(study, admin):
    plug = study.labels.get(name="plug")
    with pytest.raises(Refusal, match="already"):
        services.add_label(study=study, name="STONE ")
    for within in (plug, factories.study().labels.first()):
        with pytest.raises(Refusal, match="another label"):
            services.change_label(label=plug, by=admin, within=within)


def test_an_admin_changes_roles_but_not_their_own(client, study, admin, tracer):
    client.force_login(admin)
    for user in (tracer, admin):
        client.post(f"/studies/{study.slug}/people/{user.memberships.get().pk}/", {"role": Role.REVIEWER})
    assert (tracer.memberships.get().role, admin.memberships.get().role) == (Role.REVIEWER, Role.ADMIN)


@pytest.mark.parametrize("role", [None, Role.REVIEWER])
def test_a_former_admins_invitations_end(client, study, admin, role):
    former = factories.member(study, Role.ADMIN)
    links = [invite(study=study, role=Role.ADMIN, by=user) for user in (former, admin)]
    services.change_role(membership=former.memberships.get(), role=role, by=admin)
    assert [client.get(link).status_code for link in links] == [404, 200]


@pytest.mark.parametrize(("host", "is_local"), [("127.0.0.1:8000", True), ("testserver", False)])
def test_a_link_names_its_role_and_says_when_only_this_computer_can_open_it(client, study, admin, host, is_local):
    client.force_login(admin)
    page = client.post(f"/studies/{study.slug}/people/", {"role": Role.REVIEWER}, headers={"host": host}).text
    assert "Link for one reviewer" in page
    assert ("only on this computer" in page) == is_local


def test_the_protocol_keeps_versions_and_shows_text_as_text(client, study, admin, tracer):
    exif = Image.Exif()
    exif[0x010E] = "secret"
    picture = io.BytesIO()
    Image.new("RGB", (40, 30)).save(picture, "JPEG", exif=exif, comment="secret")
    client.force_login(admin)
    text = "**Edge** <script>alert(1)</script> [x](javascript:alert(1))"
    form = {"text": text, "picture": SimpleUploadedFile("a.jpg", picture.getvalue()), "caption": "A plug"}
    client.post(f"/studies/{study.slug}/protocol/edit/", form)

    client.force_login(tracer)
    panel = client.get(f"/studies/{study.slug}/protocol/panel/").text
    assert "<strong>Edge</strong> &lt;script&gt;" in panel
    assert 'href="javascript' not in panel
    assert "A plug" not in client.get(f"/studies/{study.slug}/protocol/1/").text
    served = client.get(f"/examples/{study.examples.get().pk}/").getvalue()
    assert Image.open(io.BytesIO(served)).size == (40, 30)
    assert b"secret" not in served


def test_a_broken_example_is_refused(study):
    with pytest.raises(Refusal, match="not a readable"):
        protocols.revise(study=study, text="x", by=None, picture=io.BytesIO(b"text"))
