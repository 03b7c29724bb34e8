from tests import factories


def test_the_api_docs_work_under_the_content_security_policy(open_page):
    page = open_page(factories.member(factories.study()))
    page.goto("/api/docs/")
    page.locator(".opblock-summary-control").first.click()
    page.get_by_role("button", name="Try it out").wait_for()
