"""A project with someone in each role."""

import pytest
from django.test import Client
from rest_framework.test import APIClient

from projects.access import get_access, get_operator_access
from projects.models import Membership, User
from projects.secrets import issue_token


@pytest.fixture
def access(db):
    """The owner's access to the project `default`."""
    return get_operator_access("default")


@pytest.fixture
def project(access):
    return access.project


@pytest.fixture
def member(project):
    """`member("rater")` adds a user with that role, and returns their access."""

    def add_member(role, name=None, project=project):
        user = User.objects.create_user(name or f"{role}-{User.objects.count()}")
        Membership.objects.create(project=project, user=user, role=role)
        return get_access(project.slug, user)

    return add_member


@pytest.fixture
def outsider(member):
    """The owner of another project."""
    return member("owner", "outsider", get_operator_access("other").project)


def make_api_client(access, role=None):
    """An API client with a token. Its addresses are in full: `/api/v1/projects/default/runs/`."""
    client = APIClient(headers={"Authorization": f"Bearer {issue_token(access, 'test', role or access.role)}"})
    client.default_format = "json"
    return client


def make_web_client(access):
    client = Client()
    client.force_login(access.user)
    return client


@pytest.fixture
def api(access):
    return make_api_client(access)


@pytest.fixture
def web(access):
    return make_web_client(access)
