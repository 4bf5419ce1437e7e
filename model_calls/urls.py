from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

jobs = views_in("model_calls.jobs.api_views")

api = [
    path("jobs/<int:job_id>/", route_methods(get=jobs.get_job), name="job"),
    path("jobs/<int:job_id>/cancel/", route_methods(post=jobs.cancel_job), name="job-cancel"),
    path("jobs/<int:job_id>/resume/", route_methods(post=jobs.resume_job), name="job-resume"),
]
