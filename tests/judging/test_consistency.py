from judging.consistency import compute_consistency
from judging.models import JudgeRun
from tests.judging.support import BETTER, get_output_number, make_judge, run_judging


def test_consistency_measures_agreement_between_repeats(standin, project, make_run):
    standin.answer = lambda request: request.build_verdict(
        "fail" if get_output_number(request) == 0 and request.attempt == 2 else "pass"
    )
    run_judging(make_judge(project, repeats=3), make_run(outputs=4))
    [row] = compute_consistency(JudgeRun.objects.get()).criteria
    assert (row.between_repeats.value, row.between_repeats.n, row.between_orders) == (0.75, 4, None)


def test_consistency_between_orders_is_zero_when_judge_always_picks_first(standin, project, make_run):
    standin.answer = lambda request: request.build_verdict("a")
    pairs = [{"case_id": f"c{n}", "input": "Q", "output_a": f"A{n}", "output_b": "B"} for n in range(3)]
    run_judging(make_judge(project, [BETTER]), make_run(outputs=pairs))
    [row] = compute_consistency(JudgeRun.objects.get()).criteria
    assert (row.between_orders.value, row.between_orders.n) == (0, 3)
