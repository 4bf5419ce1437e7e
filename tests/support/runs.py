import pytest

from cases.runs.services import RunPushRequest, push_outputs


@pytest.fixture
def make_run(access):
    """`make_run("name", 5)` stores outputs `c0` to `c4`. Give rows instead of a count to choose them."""

    def store_run(name="run", outputs=5, cases=None, access=access, **details):
        if isinstance(outputs, int):
            outputs = [{"case_id": f"c{n}", "input": f"Question {n}", "output": f"Answer {n}"} for n in range(outputs)]
        return push_outputs(access, RunPushRequest(name=name, outputs=outputs, cases=cases, **details))[0]

    return store_run
