from annotate.accounts.services import invite
from annotate.studies.models import Role
from tests import factories


def test_an_invitation_creates_an_account_once(open_page):
    study = factories.study()
    link = invite(study=study, role=Role.TRACER, by=None)
    page = open_page(None)
    page.goto(link)
    page.get_by_label("Username").fill(f"tracer-{study.pk}")
    page.get_by_label("Password", exact=True).fill("long enough to keep")
    page.get_by_label("Password confirmation").fill("long enough to keep")
    page.get_by_role("button", name="Create account").click()
    assert page.url.endswith(study.get_absolute_url())
    assert study.memberships.get().role == Role.TRACER
    assert open_page(None).goto(link).status == 404
