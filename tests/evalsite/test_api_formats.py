from django.test import Client


def test_json_body_is_readable_after_the_session_csrf_check(access):
    client, csrf_token = Client(enforce_csrf_checks=True), "a" * 32
    client.force_login(access.user)
    client.cookies["csrftoken"] = csrf_token
    response = client.post(
        "/api/v1/projects/default/datasets/", {"name": "tasks"}, "application/json", headers={"X-CSRFToken": csrf_token}
    )
    assert response.status_code == 201
