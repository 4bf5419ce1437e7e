import pytest

from model_calls.jobs.call_state import CallState


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    """Back off for a fiftieth of the real time."""
    compute_backoff_seconds = CallState.compute_backoff_seconds
    monkeypatch.setattr(CallState, "compute_backoff_seconds", lambda call: compute_backoff_seconds(call) / 50)
