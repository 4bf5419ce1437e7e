"""Every page that the home page leads to, in an empty project, one with failures and the sample."""

import re

import pytest
from django.test import Client
from playwright.sync_api import expect

from evalcore.rubric_spec import RubricSpec
from evalsite.demo.loader import DEMO_SLUG, load_demo_project
from model_calls.jobs.execution import run_job_to_completion
from model_calls.models import Job
from projects.access import get_operator_access
from rubrics.services import store_rubric
from testkit.crawler import crawl_pages
from tests.flows import states
from tests.judging.support import CORRECT, build_rubric, make_judge, run_judging
from tests.labeling.support import RaterClient, make_queue
from tests.support.browser import find_accessibility_violations
from tests.support.members import make_web_client


@pytest.fixture
def sample(transactional_db):
    load_demo_project()
    for job in Job.objects.all():
        run_job_to_completion(job)
    return get_operator_access(DEMO_SLUG)


@pytest.fixture
def failure_pages(transactional_db, access, standin):
    return states.build_project_with_failures(access, standin)


def crawl_project(access):
    """The pages that someone can reach from the home page, and the status of each address."""
    web, statuses = make_web_client(access), {}

    def open_page(address):
        reply = web.get(address, follow=True)
        statuses[address] = reply.status_code
        body = reply.getvalue()
        final_url = reply.redirect_chain[-1][0] if reply.redirect_chain else address
        return final_url, body.decode() if reply["Content-Type"].startswith("text/html") else ""

    return list(crawl_pages(open_page, f"/p/{access.project.slug}/")), statuses


def find_broken_links(access):
    pages, statuses = crawl_project(access)
    assert len(pages) > 8
    return {address: status for address, status in statuses.items() if status != 200}


@pytest.mark.django_db(transaction=True)
def test_every_link_in_an_empty_project_opens(access):
    assert find_broken_links(access) == {}


def test_every_link_in_the_sample_opens_for_each_role_that_is_shown_it(sample, member):
    viewers = [sample, *(member(role, project=sample.project) for role in ("editor", "viewer"))]

    assert {access.role: find_broken_links(access) for access in viewers} == {"owner": {}, "editor": {}, "viewer": {}}


@pytest.mark.parametrize("role", ["owner", "viewer"])
def test_every_link_opens_in_new_and_failing_projects(access, member, standin, role):
    visitor = access if role == "owner" else member(role)
    states.build_new_project(access)
    assert find_broken_links(visitor) == {}
    failures = states.build_project_with_failures(access, standin)
    assert find_broken_links(visitor) == {}
    for address, cause in failures.items():
        assert cause in make_web_client(visitor).get(address).text


def test_home_page_offers_each_next_step(access, web, make_run):
    def get_main_action():
        [(address, words)] = re.findall(r'class="button primary" href="(.*?)">(.*?)<', web.get("/p/default/").text)
        assert web.get(address).status_code == 200
        return words

    assert get_main_action() == "Upload outputs"
    run = make_run()
    assert get_main_action() == "Write a rubric"
    store_rubric(access.project, RubricSpec.parse(build_rubric(CORRECT)))
    assert get_main_action() == "Make a judge"
    version = make_judge(access.project, model="demo")
    assert get_main_action() == "Judge a run"
    run_judging(version, run)
    assert get_main_action() == "Label a sample"
    queue = make_queue(access, run, "correct")
    assert get_main_action() == "Start labelling"
    RaterClient(access, queue).label_all(lambda text: "pass")
    assert get_main_action() == "Read the verdict"


def test_error_pages_link_to_the_start_page(access, web, member):
    stale = Client(enforce_csrf_checks=True)
    stale.force_login(access.user)
    replies = [
        web.get("/p/default/runs/999/"),
        make_web_client(member("viewer")).get("/p/default/settings/"),
        stale.post("/p/default/queues/new/"),
        Client().get(f"/invitation/{'0' * 48}/"),
    ]

    assert [reply.status_code for reply in replies] == [404, 403, 403, 404]
    assert all('role="alert"' in reply.text and "Go to the start page" in reply.text for reply in replies)


def find_layout_errors(page, addresses, audited):
    faults = {}
    for address in addresses:
        page.goto(address)
        overflow = page.evaluate("document.documentElement.scrollWidth") - page.viewport_size["width"]
        # Only a matrix is meant to scroll sideways.
        cut = page.locator(".table:not(.matrix)").evaluate_all(
            "all => all.some(t => t.scrollWidth > t.clientWidth + 1)"
        )
        found = find_accessibility_violations(page) if address in audited else []
        if found := found + ["wider than the screen"] * (overflow > 0) + ["a table is cut off"] * cut:
            faults[address] = found
    return faults


def list_one_url_per_route(access):
    pages = reversed(crawl_project(access)[0])
    addresses = {route: address for route, address, html in pages if '<main id="main"' in html}
    assert len(addresses) > 25
    return list(addresses.values())


@pytest.mark.browser
@pytest.mark.slow
def test_every_page_fits_the_screen_and_passes_axe(sample, page_as):
    addresses = list_one_url_per_route(sample)

    for scheme, width in ("light", 1280), ("dark", 360):
        page = page_as(sample, color_scheme=scheme, viewport={"width": width, "height": 800})
        assert find_layout_errors(page, addresses, audited=addresses) == {}, scheme


@pytest.mark.browser
@pytest.mark.slow
def test_long_names_and_failures_fit_a_phone_and_pass_axe(access, failure_pages, page_as):
    page = page_as(access, viewport={"width": 360, "height": 800})

    assert find_layout_errors(page, {*list_one_url_per_route(access), *failure_pages}, audited=failure_pages) == {}


@pytest.mark.browser
def test_failed_background_request_shows_a_notice(access, page_as):
    page = page_as(access)
    page.goto("/p/default/upload/")
    notice = page.locator("#failed-request")

    page.context.set_offline(True)
    page.get_by_label("Cases with their checks").check()
    expect(notice).to_contain_text("No connection")
    page.context.set_offline(False)
    access.project.delete()
    page.get_by_label("Outputs, with").check()
    expect(notice).to_contain_text("no project")
