from tests.support.backoff import short_waits  # noqa: F401
