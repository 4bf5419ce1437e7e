import pytest

from tests.support.browser import find_accessibility_violations

pytestmark = pytest.mark.browser

PASSWORD = "four green bottles"


def test_invited_viewer_joins_signs_out_and_signs_in(access, page_as, new_page, make_run):
    make_run()
    owner = page_as(access, permissions=["clipboard-read", "clipboard-write"])
    owner.goto("/p/default/settings/members/?role=viewer")
    owner.get_by_role("button", name="Make invitation links").click()
    owner.get_by_role("button", name="Copy").click()
    owner.get_by_role("button", name="Copied").wait_for()
    assert not find_accessibility_violations(owner)

    guest = new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
    guest.goto(owner.evaluate("navigator.clipboard.readText()"))
    assert not find_accessibility_violations(guest)
    guest.get_by_label("Choose a name").fill("guest")
    guest.get_by_label("Choose a password").fill(PASSWORD)
    guest.get_by_label("The same again").fill(PASSWORD)
    guest.get_by_role("button", name="Join").click()
    guest.get_by_role("link", name="guest").click()
    guest.get_by_role("button", name="Sign out").click()
    guest.get_by_label("Name").fill("guest")
    guest.get_by_label("Password").fill(PASSWORD)
    guest.get_by_role("button", name="Sign in").click()
    guest.wait_for_url("**/p/default/")

    owner.goto("/p/default/settings/members/")
    owner.once("dialog", lambda dialog: dialog.accept())
    owner.get_by_role("button", name="Remove guest").click()
    owner.get_by_text("Removed guest").wait_for()
    assert guest.reload().status == 404

    for tab in ("General", "Tokens", "Privacy", "Audit log"):
        owner.get_by_role("link", name=tab).click()
        owner.wait_for_load_state()
        assert not find_accessibility_violations(owner), tab
