"""A stand-in for Anthropic's and OpenAI's APIs on loopback, which the real SDKs talk to.

    def test_replay(standin):
        standin.answer = lambda request: request.build_verdict("pass" if "Paris" in request.user else "fail")
        standin.fault = lambda request: "429" if request.attempt == 1 else None

`answer` returns the reply's text or a JSON value. `fault` returns one of `FAULTS`, or None.
"""

from testkit.standin.messages import FAULTS, RecordedRequest
from testkit.standin.server import KEY, StandIn

__all__ = ["FAULTS", "KEY", "RecordedRequest", "StandIn"]
