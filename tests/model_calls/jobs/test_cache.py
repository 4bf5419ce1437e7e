import pytest

from tests.judging.support import CALL_USD, count_states, get_output_number, make_judge, run_judging


def test_cache_serves_repeated_outputs_at_no_cost(standin, project, make_run):
    version, run = make_judge(project), make_run()
    first = run_judging(version, run)
    assert (first.cached, first.cost_usd, first.input_tokens) == (0, pytest.approx(5 * CALL_USD), 5000)
    for again in (
        run_judging(version, run),
        run_judging(version, make_run("copy")),
        run_judging(make_judge(project, name="twin"), run),
    ):
        assert (again.scored, again.cached, again.cost_usd) == (5, 5, 0)
    assert standin.calls == 5


def test_cache_key_includes_project_model_prompt_and_repeat(standin, project, make_run, outsider):
    run = make_run(outputs=2)
    run_judging(make_judge(project), run)
    assert run_judging(make_judge(project, repeats=3), run).cached == 2
    assert run_judging(make_judge(project, model="anthropic:claude-haiku-5-5"), run).cached == 0
    assert run_judging(make_judge(project, prompt="Be harsh."), run).cached == 0
    assert run_judging(make_judge(project, effort="low"), run).cached == 0
    assert run_judging(make_judge(outsider.project), make_run(outputs=2, access=outsider)).cached == 0
    assert standin.calls == 2 + 4 + 2 + 2 + 2 + 2


def test_cache_excludes_errors(standin, project, make_run):
    version, run = make_judge(project), make_run()
    standin.fault = lambda request: "prose" if get_output_number(request) == 0 else None
    run_judging(version, run)
    standin.fault = lambda request: None
    again = run_judging(version, run)
    assert (again.scored, again.cached, again.errors, count_states()) == (5, 4, 0, {"scored": 5})


def test_diagnostic_run_bypasses_cache_and_stores_no_ordinary_judgment(standin, project, make_run):
    version, run = make_judge(project), make_run(outputs=2)
    run_judging(version, run)
    standin.answer = lambda request: request.build_verdict("fail")
    drift = run_judging(version, run, purpose="drift", use_cache=False)
    run_judging(version, run, purpose="padding", alteration="{output} So there.")
    assert (drift.scored, drift.cached, standin.calls) == (2, 0, 6)
    assert standin.requests[-1].sections["output"].endswith(" So there.")
    assert list(version.judgments.values_list("score", flat=True)) == [1, 1]
    assert run_judging(version, make_run("copy", 2)).cached == 2
    assert set(version.judgments.values_list("score", flat=True)) == {1}
