"""Chromium, for tests marked `browser`."""

import os
import shutil

import pytest

from projects.secrets import issue_sign_in_path

# By default Chromium starts spare renderers and its own toolbar pages for each context, which doubles its CPU time.
DISABLED_FEATURES = (
    "SpareRendererForSitePerProcess,RenderDocument,PaintHolding,PreloadTopChromeWebUI,"
    "InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,Translate,MediaRouter,OptimizationHints"
)
CHROMIUM_ARGUMENTS = ["--disable-gpu", f"--disable-features={DISABLED_FEATURES}"]


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    installed = filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "google-chrome")))
    path = os.environ.get("EVALSITE_TEST_CHROMIUM") or next(installed, None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def clicks_wait_for_load(monkeypatch):
    """A click returns once the page that it opens has loaded. Typing could otherwise outrun its scripts."""
    from playwright.sync_api import Locator, Page

    def wrap_click(click):
        def click_and_wait(target, *arguments, **options):
            click(target, *arguments, **options)
            getattr(target, "page", target).wait_for_load_state()

        return click_and_wait

    for kind in (Locator, Page):
        monkeypatch.setattr(kind, "click", wrap_click(kind.click))


@pytest.fixture
def new_page(chromium, clicks_wait_for_load):
    """Open a page with cookies of its own. A script error or a breach of the content policy fails the test."""
    contexts, errors = [], []

    def open_page(**options):
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page_as(transactional_db, live_server, new_page):
    """`page_as(access)` is a page on the live server, signed in. Addresses may start with `/`."""

    def sign_in(access, **options):
        page = new_page(base_url=live_server.url, **options)
        page.request.get(issue_sign_in_path(access.user), max_redirects=0)
        return page

    return sign_in


def find_accessibility_violations(page):
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    return [(violation["id"], [node["html"][:200] for node in violation["nodes"]]) for violation in violations]
