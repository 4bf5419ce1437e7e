"""Django settings, read from the `EVALSITE_` environment variables."""

import os
from urllib.parse import urlsplit

from django.utils.csp import CSP

from evalsite.data_directory import get_data_directory, load_secret_key
from evalsite.environment import get_database_settings, get_log_level, get_positive_int, get_public_url

HOME = get_data_directory()
SECRET_KEY = os.environ.get("EVALSITE_SECRET_KEY") or load_secret_key(HOME)
DEBUG = False
REDIS_URL = os.environ.get("EVALSITE_REDIS_URL", "")
WEB_THREADS = get_positive_int("EVALSITE_WEB_THREADS", 8)

# The external URL, if it differs from the address that the server listens on.
PUBLIC_URL = get_public_url()
BEHIND_HTTPS = PUBLIC_URL.startswith("https://")
_hosts = [urlsplit(PUBLIC_URL).hostname or "", *os.environ.get("EVALSITE_ALLOWED_HOSTS", "").split(",")]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, map(str.strip, _hosts))]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_HTTPS
SECURE_HSTS_SECONDS = 180 * 24 * 3600 if BEHIND_HTTPS else 0
# Local commands call the API without passing through the proxy.
SECURE_REDIRECT_EXEMPT = ["^api/"]
# Browsers share cookies between ports, so Django's default name would clash with other local apps.
SESSION_COOKIE_NAME = "evalsite_session"
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "evalweb",
    "projects",
    "rubrics",
    "model_calls",
    "cases",
    "prompts",
    "judging",
    "labeling",
    "calibration",
    "ingestion",
    "reporting",
    "evalsite",
]

MIDDLEWARE = [
    "evalsite.server.health.build_health_middleware",
    "evalsite.server.logs.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "evalsite.server.compression.PageCompressionMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "evalweb.middleware.NoStoreMiddleware",
    "evalweb.middleware.RequestLimitMiddleware",
    "projects.form_idempotency.FormIdempotencyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "evalweb.middleware.ErrorPageMiddleware",
]

ROOT_URLCONF = "evalsite.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.contrib.humanize.templatetags.humanize", "evalweb.templatetags.figures"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "projects.context_processors.build_project_context",
                "evalsite.server.context_processors.get_stalled_job_context",
            ],
        },
    }
]

DATABASES = {"default": get_database_settings(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "projects.User"
LOGIN_URL = "sign-in"
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
]

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
FORM_MAX_SIZE = 16 * 2**20  # for form submissions without file uploads
REQUESTS_PER_MINUTE = get_positive_int("EVALSITE_REQUESTS_PER_MINUTE", 12_000)
CSRF_FAILURE_VIEW = "evalweb.error_views.csrf_failure_view"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "evalsite.server.logs.JsonFormatter"}},
    "filters": {"in_process": {"()": "evalsite.server.logs.InProcessRequestFilter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # EVALSITE_LOG_LEVEL applies only to these loggers, because the provider SDKs log prompts.
        **{
            name: {"level": get_log_level()}
            for name in ("evalsite", "evalweb", "projects", "model_calls", "prompts", "judging")
        },
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["in_process"]},
        # Kombu warns that the in-memory broker has no host.
        "kombu.connection": {"level": "ERROR"},
    },
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "projects.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["evalsite.api_formats.LazyJsonFormat", "evalsite.api_formats.LazyMultipartFormat"],
    "DEFAULT_RENDERER_CLASSES": ["evalsite.api_formats.LazyJsonFormat"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "projects.api.openapi.EndpointSchema",
    "EXCEPTION_HANDLER": "projects.api.errors.handle_api_exception",
    # `?format=csv` belongs to the exports.
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {"TITLE": "evalsite", "VERSION": "1", "OAS_VERSION": "3.1.0"}

# The job handler class for each job kind. It builds the requests and stores the results.
CALL_KINDS = {
    "judge": "judging.job_handler.JudgeJobHandler",
    "generate": "prompts.generation.job_handlers.OutputJobHandler",
    "answer": "prompts.generation.job_handlers.JudgeAssertionJobHandler",
    "guidance": "calibration.judge_tuning.guidance_job.GuidanceJobHandler",
    "review": "prompts.prompt_review.job_handler.ReviewJobHandler",
    "discarded": "model_calls.jobs.deletion.DiscardedJobHandler",
}
# Stops the jobs of a deleted project. The `projects` package cannot import it.
PROJECT_JOB_DISCARDER = "model_calls.jobs.deletion.discard_project_jobs"
# The interval in seconds of each function that the worker calls periodically.
PERIODIC_TASKS = {
    "cases.tasks.delete_abandoned_writes": 3600,
    "prompts.generation.finalization.finish_overdue_generations": 60,
    "judging.erasure.discard_orphaned_jobs": 3600,
    "calibration.drift.services.run_drift_monitors": 30,
    "calibration.evidence.array_cache.warm_array_caches": 5,
    "projects.tasks.delete_expired_records": 3600,
    "evalsite.privacy.retention.apply_retention": 3600,
    "evalsite.backup.copy_erasure.erase_from_safety_copies": 600,
    "evalsite.backup.safety_copies.delete_expired_copies": 3600,
}
