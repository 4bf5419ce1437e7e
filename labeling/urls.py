from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

adjudication_api = views_in("labeling.adjudication.api_views")
adjudication_pages = views_in("labeling.adjudication.views")
assignment_api = views_in("labeling.assignments.api_views")
assignment_pages = views_in("labeling.assignments.views")
editor_api = views_in("labeling.rubric_editor.api_views")
editor_pages = views_in("labeling.rubric_editor.views")
queues_api = views_in("labeling.queues.api_views")
queues_pages = views_in("labeling.queues.views")
rubrics_api = views_in("rubrics.api_views")

root_pages = [path("label/", assignment_pages.label_view, name="label")]

pages = [
    path("queues/", queues_pages.queue_list_view, name="queues"),
    path("queues/new/", queues_pages.queue_create_view, name="queue-new"),
    path("queues/<int:queue_id>/", queues_pages.queue_detail_view, name="queue"),
    path("queues/<int:queue_id>/delete/", queues_pages.queue_delete_view, name="queue-delete"),
    path("queues/<int:queue_id>/skipped/", queues_pages.skipped_item_view, name="queue-skipped"),
    path("queues/disputes/", adjudication_pages.dispute_list_view, name="disputes"),
    path("queues/rulings/<int:item_id>/<int:criterion_id>/", adjudication_pages.ruling_view, name="ruling"),
    path("rubrics/new/", editor_pages.rubric_editor_view, name="rubric-new"),
    path("rubrics/<int:rubric_id>/edit/", editor_pages.rubric_editor_view, name="rubric-edit"),
    path("rubrics/<int:rubric_id>/delete/", editor_pages.rubric_delete_view, name="rubric-delete"),
]

api = [
    path("my-queues/", route_methods(get=assignment_api.list_own_queues), name="own-queues"),
    path("queues/", route_methods(get=queues_api.list_queues, post=queues_api.create_sampled_queue), name="queues"),
    path(
        "queues/<int:queue_id>/",
        route_methods(get=queues_api.get_queue, patch=queues_api.update_queue, delete=queues_api.delete_unused_queue),
        name="queue",
    ),
    path("queues/<int:queue_id>/raters/", route_methods(get=queues_api.list_queue_raters), name="queue-raters"),
    path(
        "queues/<int:queue_id>/skipped/",
        route_methods(get=queues_api.list_skipped_items, post=queues_api.settle_skipped_item),
        name="queue-skipped",
    ),
    path("queues/<int:queue_id>/next/", route_methods(post=assignment_api.lease_next_items), name="next-items"),
    path("assignments/<int:assignment_id>/", route_methods(get=assignment_api.get_assignment), name="assignment"),
    path(
        "assignments/<int:assignment_id>/labels/",
        route_methods(post=assignment_api.submit_labels),
        name="assignment-labels",
    ),
    path(
        "assignments/<int:assignment_id>/skip/",
        route_methods(post=assignment_api.skip_assignment),
        name="assignment-skip",
    ),
    path("disputes/", route_methods(get=adjudication_api.list_disputes), name="disputes"),
    path(
        "items/<int:item_id>/rulings/<int:criterion_id>/",
        route_methods(post=adjudication_api.create_ruling),
        name="ruling",
    ),
    path("rubrics/impact/", route_methods(post=editor_api.preview_rubric_impact), name="rubric-impact"),
    path(
        "rubrics/<int:rubric_id>/",
        route_methods(get=rubrics_api.get_rubric, delete=editor_api.delete_project_rubric),
        name="rubric",
    ),
]
