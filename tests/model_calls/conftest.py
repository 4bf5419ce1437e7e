from tests.support.backoff import short_backoff  # noqa: F401
