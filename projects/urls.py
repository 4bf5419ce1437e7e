from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

accounts = views_in("projects.accounts.views")
managing_api = views_in("projects.administration.api_views")
managing = views_in("projects.administration.views")
team_api = views_in("projects.team.api_views")
team = views_in("projects.team.views")

root_pages = [
    path("", managing.start_view, name="start"),
    path("projects/", managing.project_list_view, name="projects"),
    path("signin/", accounts.sign_in_view, name="sign-in"),
    path("signin/<str:secret>/", accounts.sign_in_link_view, name="sign-in-link"),
    path("signout/", accounts.sign_out_view, name="sign-out"),
    path("account/", accounts.account_view, name="account"),
    path("invitation/<str:secret>/", team.invitation_view, name="invitation"),
]

pages = [
    path("settings/", managing.settings_view, name="settings"),
    path("settings/audit/", managing.audit_log_view, name="audit"),
    path("settings/delete/", managing.project_delete_view, name="project-delete"),
    path("settings/members/", team.member_list_view, name="members"),
    path("settings/members/<int:member_id>/", team.member_update_view, name="member"),
    path("settings/invitations/<int:invitation_id>/", team.invitation_withdraw_view, name="invitation-withdraw"),
    path("settings/tokens/", team.token_list_view, name="tokens"),
    path("settings/tokens/<int:token_id>/", team.token_revoke_view, name="token-revoke"),
]

root_api = [
    path(
        "projects/",
        route_methods(get=managing_api.list_projects, post=managing_api.create_project),
        name="api-projects",
    )
]

api = [
    path(
        "",
        route_methods(
            get=managing_api.get_project, patch=managing_api.update_project, delete=managing_api.delete_project
        ),
        name="project",
    ),
    path("audit/", route_methods(get=managing_api.list_audit_events), name="audit"),
    path("members/", route_methods(get=team_api.list_members), name="members"),
    path(
        "members/<int:member_id>/",
        route_methods(patch=team_api.update_member, delete=team_api.remove_member),
        name="member",
    ),
    path(
        "invitations/",
        route_methods(get=team_api.list_invitations, post=team_api.create_invitation),
        name="invitations",
    ),
    path("invitations/<int:invitation_id>/", route_methods(delete=team_api.withdraw_invitation), name="invitation"),
    path("tokens/", route_methods(get=team_api.list_tokens, post=team_api.create_token), name="tokens"),
    path("tokens/<int:token_id>/", route_methods(delete=team_api.revoke_token), name="token"),
]
