from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

generations = views_in("prompts.generation.api_views")
views = views_in("prompts.generation.views")
prompts = views_in("prompts.library.api_views")
reviews = views_in("prompts.prompt_review.api_views")

GENERATION = "generations/<int:generation_id>/"
REVIEW = "reviews/<int:review_id>/"

pages = [
    path("prompts/", views.prompt_list_view, name="prompts"),
    path("prompts/run/", views.prompt_editor_view, name="prompt-editor"),
    path("prompts/<int:prompt_id>/", views.prompt_detail_view, name="prompt"),
    path(f"prompts/{GENERATION}control/", views.generation_control_view, name="generation-control"),
    path(f"prompts/{GENERATION}run.json", views.run_file_view, name="run-file"),
]
api = [
    path("prompts/", route_methods(get=prompts.list_prompts, post=prompts.save_prompt), name="prompts"),
    path("prompts/<int:prompt_id>/", route_methods(get=prompts.get_prompt), name="prompt"),
    path(
        "generations/",
        route_methods(get=generations.list_generations, post=generations.create_generation),
        name="generations",
    ),
    path("generations/estimate/", route_methods(post=generations.estimate_generation), name="generation-estimate"),
    path(GENERATION, route_methods(get=generations.get_generation), name="generation"),
    path(GENERATION + "results/", route_methods(get=generations.get_run_file), name="run-file"),
    path("reviews/", route_methods(get=reviews.list_reviews, post=reviews.review_prompts), name="reviews"),
    path(REVIEW, route_methods(get=reviews.get_review), name="review"),
    path(REVIEW + "comment/", route_methods(get=reviews.download_review_comment), name="review-comment"),
]
