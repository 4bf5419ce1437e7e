"""A form that is submitted twice executes once."""

import copy
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from playwright.sync_api import expect

from projects.form_idempotency import response_cache
from projects.models import IdempotencyRecord, Invitation, Token, User
from projects.team import invitations, views
from rubrics.services import store_rubric
from rubrics.starters import load_starter_rubrics
from testkit.routes import iter_routes
from tests.support.generation import run_demo_generation

pytestmark = pytest.mark.django_db(transaction=True)

TOKENS_URL = "/p/default/settings/tokens/"
TOKEN_FIELDS = {"name": "ci", "role": "ci"}
PASSWORD = "correct horse battery"


@pytest.fixture
def browser_client(access):
    client = Client(enforce_csrf_checks=True)
    client.force_login(access.user)
    return client


def load_form(client, url, **fields):
    """Return `fields` with the CSRF token of a newly rendered page."""
    csrf_token = re.search(r'"X-CSRFToken": "(\w+)"', client.get(url).text)[1]
    return fields | {"csrfmiddlewaretoken": csrf_token}


def create_invitation_url(access):
    return invitations.create_invitation(access, invitations.CreateInvitationRequest(role="rater"))[1]


def test_every_page_route_replays_a_duplicate(access, browser_client, monkeypatch):
    """Replace each view's work with one insert, so that present and future routes need no sample data."""
    executed_paths = []

    def wrap_view(handler, view):
        def create_row(request, **ids):
            if request.method != "POST":
                return view(request, **ids)
            executed_paths.append(request.path)
            User.objects.create(username=f"user-{len(executed_paths)}")
            return views.redirect("/")

        return create_row

    form = load_form(browser_client, TOKENS_URL)
    monkeypatch.setattr("django.core.handlers.base.BaseHandler.make_view_atomic", wrap_view)
    routes = [route for route in iter_routes() if not route.is_api]
    urls = [route.build_url(dict.fromkeys([*route.parameters, "rubric_version_id"], 1)) for route in routes]
    for url in urls:
        assert [browser_client.post(url, form).status_code for _ in range(2)] == [302, 302], url
    assert len(urls) > 50
    assert executed_paths == list(dict.fromkeys(urls))
    # An exempt view would accept a form without the token that identifies a submission.
    assert [str(route) for route in routes if getattr(route.view, "csrf_exempt", False)] == []


def test_every_post_form_has_a_csrf_token_and_targets_a_page():
    templates = {
        path.relative_to(directory).as_posix(): path.read_text()
        for app in apps.get_app_configs()
        if "site-packages" not in (directory := Path(app.path, "templates")).parts
        for path in directory.rglob("*.html")
    }

    def has_csrf_token(source):
        included_names = re.findall(r'{% include "([^"]+)"', source)
        return "{% csrf_token %}" in source or any(has_csrf_token(templates[name]) for name in included_names)

    forms = [
        (name, form)
        for name, source in templates.items()
        for form in re.findall(r"""<form[^>]*method=["']?post.*?</form>""", source, re.S | re.I)
    ]
    assert len(forms) > 30
    assert [name for name, form in forms if not has_csrf_token(form)] == []
    api_target = re.compile(r"""(?:action|hx-post)="(?:/api/|{% url ['"]api:)""")
    assert [name for name, source in templates.items() if api_target.search(source)] == []


def test_duplicate_creates_one_queue_and_redirects_after_cache_expiry(project, browser_client, make_run):
    store_rubric(project, load_starter_rubrics()["notification-quality"])
    url = "/p/default/queues/new/"
    fields = {"runs": make_run().name, "rubric": "notification-quality", "size": 2, "raters_per_item": 1}
    form = load_form(browser_client, url, overlap=100, gold=0, **fields)
    first_url = browser_client.post(url, form).url
    assert browser_client.post(url, form).url == first_url
    response_cache.clear()
    assert browser_client.post(url, form)["Location"] == first_url
    assert project.queues.count() == 1


def test_duplicate_creates_one_generation(access, browser_client):
    run_demo_generation(access)
    url = "/p/default/prompts/run/"
    variant = {"variant0-name": "a", "variant0-step0-name": "write", "variant0-step0-template": "{{input}}"}
    form = load_form(browser_client, url, dataset="support", action="run", **variant)
    assert browser_client.post(url, form).url == browser_client.post(url, form).url
    assert access.project.generations.count() == 2


def test_duplicate_shows_the_same_invitations(browser_client):
    url = "/p/default/settings/members/"
    form = load_form(browser_client, url, names="one\ntwo", role="rater")
    assert browser_client.post(url, form).text == browser_client.post(url, form).text
    assert Invitation.objects.count() == 2


def test_token_secret_is_replayed_from_memory_only(browser_client):
    form = load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)
    secret = re.search(r"evs_\w+", browser_client.post(TOKENS_URL, form).text)[0]
    assert secret in browser_client.post(TOKENS_URL, form).text
    assert list(IdempotencyRecord.objects.values_list("headers", "body")) == [({}, None)]
    response_cache.clear()
    assert "Already submitted" in browser_client.post(TOKENS_URL, form).text
    assert Token.objects.count() == 1


def test_response_is_not_replayed_after_sign_out(browser_client):
    form = load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)
    browser_client.post(TOKENS_URL, form)
    browser_client.post("/signout/", form)
    assert browser_client.post(TOKENS_URL, form).url.startswith("/signin/")


def test_new_page_or_changed_field_is_a_new_submission(browser_client):
    form = load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)
    for fields in (form, form | {"name": "other"}, load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)):
        browser_client.post(TOKENS_URL, fields)
    assert Token.objects.count() == 3


def test_rejected_form_and_preview_are_not_recorded(browser_client):
    form = load_form(browser_client, TOKENS_URL)
    assert browser_client.post(TOKENS_URL, form).status_code == 400
    upload = SimpleUploadedFile("a.csv", b"input,output,human\nq,a,pass\nr,b,fail\n")
    assert "Store" in browser_client.post("/p/default/upload/", form | {"kind": "all", "file": upload}).text
    assert not IdempotencyRecord.objects.exists()


def test_htmx_swap_executes_again_with_the_same_csrf_token(browser_client):
    form = load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)
    for _ in range(2):
        browser_client.post(TOKENS_URL, form, headers={"HX-Request": "true"})
    assert Token.objects.count() == 2


@pytest.mark.parametrize("first_response_arrives", [True, False])
def test_duplicate_join_signs_the_user_in(access, first_response_arrives):
    client, url = Client(enforce_csrf_checks=True), create_invitation_url(access)
    form = load_form(client, url, username="sam", password=PASSWORD, again=PASSWORD)
    original_cookies = copy.deepcopy(client.cookies)
    client.post(url, form)
    if not first_response_arrives:
        client.cookies = original_cookies
    response = client.post(url, form, follow=True)
    assert (response.status_code, response.context["user"].username) == (200, "sam")


def test_concurrent_duplicates_wait_for_the_first_response(browser_client, monkeypatch):
    issue_token = views.issue_token
    monkeypatch.setattr(views, "issue_token", lambda *arguments: time.sleep(0.3) or issue_token(*arguments))
    form = load_form(browser_client, TOKENS_URL, **TOKEN_FIELDS)

    def submit_form(_):
        client = Client(enforce_csrf_checks=True)
        client.cookies = copy.deepcopy(browser_client.cookies)
        try:
            return re.search(r"evs_\w+", client.post(TOKENS_URL, form).text)[0]
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(submit_form, range(3)))) == 1
    assert Token.objects.count() == 1


@pytest.mark.browser
def test_double_click_on_join_signs_the_user_in(access, live_server, new_page, monkeypatch):
    accept_invitation = invitations.accept_invitation
    monkeypatch.setattr(
        invitations, "accept_invitation", lambda *arguments: time.sleep(0.5) or accept_invitation(*arguments)
    )
    page = new_page(base_url=live_server.url)
    page.goto(create_invitation_url(access))
    for name, value in {"username": "sam", "password": PASSWORD, "again": PASSWORD}.items():
        page.fill(f"[name={name}]", value)
    page.locator("form button").evaluate("button => { button.click(); setTimeout(() => button.click(), 200) }")
    expect(page.get_by_role("link", name="sam")).to_be_visible(timeout=20_000)


@pytest.mark.browser
def test_page_restored_from_back_forward_cache_submits_again(access, page_as):
    page = page_as(access)
    page.goto(TOKENS_URL)
    page.fill("[name=name]", "ci")
    # Playwright disables the back/forward cache, so submit without navigating and dispatch the cache's event.
    submit_form = """async (field) => {
        await fetch(location.href, { method: "POST", body: new FormData(field.form) });
    }"""
    for expected_count in (1, 2):
        for _ in range(2):
            page.locator("[name=name]").evaluate(submit_form)
        assert Token.objects.count() == expected_count
        page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
