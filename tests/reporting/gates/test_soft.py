import json

import pytest

from cases.runs.services import RunPushRequest, push_outputs
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from tests.support.judged_runs import RUBRIC, create_judged_run


def build_soft_policy(**limits):
    return {"soft": [{"criterion": "correct", "judge": "strict", **limits}]}


def get_decision(result):
    [rule] = result.report["soft"]
    return result.exit_code, rule["outcome"], rule["basis"]


def score_leniently(good, n):
    """Pass a third of the bad outputs."""
    return "pass" if good or n % 3 == 0 else "fail"


@pytest.mark.parametrize(
    ("minimum", "expected_code", "outcome"), [(0.65, 0, "pass"), (0.8, 3, "inconclusive"), (0.93, 1, "fail")]
)
def test_min_score_is_decided_on_the_corrected_interval(access, gate, minimum, expected_code, outcome):
    create_judged_run(access, "new", labels=150)

    assert get_decision(gate("new", build_soft_policy(min_score=minimum))) == (expected_code, outcome, "corrected")


@pytest.mark.parametrize("limit", [{"min_kappa": 0.6}, {"max_drop": 0.2}])
def test_reason_mentions_simulated_labels(access, gate, limit):
    create_judged_run(access, "old", labels=150)
    create_judged_run(access, "new")
    access.project.raters.update(simulated=True)
    [rule] = gate("new", build_soft_policy(**limit), "--baseline", "old").report["soft"]

    assert (rule["outcome"], rule["reason"].count("simulated labels")) == ("pass", 1)


def test_min_score_corrects_for_a_lenient_judge(access, gate):
    create_judged_run(access, "new", quality=0.55, size=1000, labels=400, judge=score_leniently)  # the judge says 0.70

    assert get_decision(gate("new", build_soft_policy(min_score=0.65, min_kappa=0.5))) == (1, "fail", "corrected")


def test_inconclusive_rule_links_to_a_labeling_step(access, gate, web):
    create_judged_run(access, "few", labels=12)
    create_judged_run(access, "near", size=2000, labels=150)
    web_steps = [
        gate("near", build_soft_policy(min_score=0.76, min_kappa=kappa)).report["soft"][0]["next_step"]
        for kappa in (0.86, 0.6)
    ]

    assert [step["about"] for step in web_steps] == ["judge", "run"]
    for step in web_steps:
        assert f"Label {step['labels']:,} more" in step["text"]
        assert web.get("/p/" + step["url"].partition("/p/")[2]).status_code == 200


def test_gate_exits_zero_when_the_rule_is_advisory_or_set_to_warn(access, gate):
    create_judged_run(access, "new", labels=150)
    advisory = build_soft_policy(min_score=0.95, advisory=True) | {"hard": {"min_pass_rate": 1}}

    assert get_decision(gate("new", build_soft_policy(min_score=0.8) | {"on_inconclusive": "warn"}))[:2] == (
        0,
        "inconclusive",
    )
    assert get_decision(gate("new", advisory))[:2] == (0, "fail")


def test_min_score_is_inconclusive_without_random_labels(access, gate):
    create_judged_run(access, "new", labels=200, sample=None)
    result = gate("new", build_soft_policy(min_score=0.5))

    assert (result.exit_code, "random draw" in result.report["soft"][0]["reason"]) == (3, True)


def test_untrusted_judge_makes_min_score_inconclusive_and_fails_min_kappa(access, gate):
    create_judged_run(access, "new", labels=200, judge=lambda good, n: "pass")

    assert get_decision(gate("new", build_soft_policy(min_score=0.5)))[:2] == (3, "inconclusive")
    assert get_decision(gate("new", build_soft_policy(min_kappa=0.6)))[:2] == (1, "fail")


def test_min_kappa_applies_to_one_judge_version(access, gate):
    create_judged_run(access, "old", labels=150)
    create_judged_run(access, "new")
    changed = RUBRIC | {"description": "Edited."}
    rows = [{"output_id": f"c{n}", "criterion": "correct", "judge": "strict", "score": "pass"} for n in range(400)]
    import_file(access, FileImport(kind="judgments", run="new", file=rows, rubric=changed))

    versions = [gate(run, build_soft_policy(min_kappa=0.6)).report["soft"][0] for run in ("old", "new")]
    assert [(rule["judge_version"], rule["outcome"]) for rule in versions] == [(1, "pass"), (2, "inconclusive")]
    assert gate("new", build_soft_policy(min_kappa=0.6, judge_version=1)).exit_code == 0


def test_min_score_borrows_a_correction_from_at_least_three_runs(access, gate):
    create_judged_run(access, "new")
    results = []
    for name in ("first", "second", "third"):
        create_judged_run(access, name, labels=150)
        results.append(gate("new", build_soft_policy(min_score=0.55)))

    assert [get_decision(result) for result in results] == [(3, "inconclusive", "raw")] * 2 + [(0, "pass", "borrowed")]
    assert "borrowed from 3" in results[-1].report["soft"][0]["reason"]


@pytest.mark.parametrize(
    ("quality", "labels", "expected"),
    [
        (0.8, 0, (0, "pass", "paired")),
        (0.6, 0, (1, "fail", "paired")),
        (0.75, 0, (3, "inconclusive", "paired")),
        (0.5, 150, (1, "fail", "corrected")),
    ],
)
def test_max_drop_is_paired_by_case(access, gate, quality, labels, expected):
    create_judged_run(access, "old", labels=150)
    create_judged_run(access, "new", quality, labels=labels)

    assert get_decision(gate("new", build_soft_policy(max_drop=0.05), "--baseline", "old")) == expected


def test_drop_that_a_lenient_judge_understates_is_corrected_in_the_gate_and_the_estimate(access, gate, cli, web):
    old = create_judged_run(access, "old", 0.75, size=2000, labels=800, judge=score_leniently)
    new = create_judged_run(access, "new", 0.69, size=2000, judge=score_leniently)
    [rule] = gate("new", build_soft_policy(max_drop=0.055), "--baseline", "old").report["soft"]
    [change] = json.loads(cli("estimate", "--run", "new", "--baseline", "old", "--json").stdout)["criteria"]

    assert (rule["outcome"], rule["figure"]["value"]) == ("inconclusive", pytest.approx(-0.06, abs=0.01))
    assert (change["difference"], change["outcome"], change["basis"]) == (rule["figure"], "worse", "paired")
    assert change["judges"][0]["raw"]["low"] > -0.055
    assert "6% of the outputs changed" in web.get(f"/p/default/runs/{new.pk}/differences/?baseline_id={old.pk}").text


@pytest.mark.parametrize("labels", [0, 100])
def test_identical_outputs_pass_any_max_drop(access, gate, cli, labels):
    create_judged_run(access, "old", size=200, labels=150)
    create_judged_run(access, "new", size=200, labels=labels)

    assert get_decision(gate("new", build_soft_policy(max_drop=0), "--baseline", "old")) == (0, "pass", "paired")
    assert "correct: unchanged" in cli("estimate", "--run", "new", "--baseline", "old").stdout


def test_runs_imported_without_text_are_not_identical(access, gate):
    create_judged_run(access, "labelled", labels=150)
    for name, fail_count in (("old", 0), ("new", 10)):
        rows = [
            {
                "output_id": f"c{n}",
                "criterion": "correct",
                "judge": "strict",
                "score": "fail" if n < fail_count else "pass",
            }
            for n in range(50)
        ]
        push_outputs(
            access,
            RunPushRequest(
                name=name, dataset="blank", outputs=[{"case_id": row["output_id"], "output": ""} for row in rows]
            ),
        )
        import_file(access, FileImport(kind="judgments", run=name, file=rows, rubric=RUBRIC))
    [rule] = gate("new", build_soft_policy(max_drop=0.05), "--baseline", "old").report["soft"]

    assert rule["outcome"] != "pass" and rule["figure"]["value"] < -0.2


@pytest.mark.parametrize("min_scored", [0.98, 0.9])
def test_gate_is_inconclusive_when_the_judge_errs_on_bad_outputs(access, gate, min_scored):
    create_judged_run(access, "old", labels=400, judge=lambda good, n: "pass" if good else "fail")
    create_judged_run(access, "new", quality=0.92, judge=lambda good, n: "pass" if good else None)
    create_judged_run(access, "perfect", quality=1, judge=lambda good, n: "pass")
    result = gate(
        "new", build_soft_policy(min_score=0.95, max_drop=0.05, min_scored=min_scored), "--baseline", "perfect"
    )

    assert [(rule["outcome"], rule["scored"]) for rule in result.report["soft"]] == [("inconclusive", 368)] * 2
    assert "32 errors" in result.report["soft"][1]["next_step"]["text"]


def test_missing_score_bounds_extend_the_interval_ends(access, gate):
    """The worst case for the unscored outputs starts from the end of the interval, not from its middle."""
    create_judged_run(access, "old", labels=150)
    create_judged_run(
        access, "new", suffix="!", judge=lambda good, n: None if 320 <= n < 332 else "pass" if good else "fail"
    )
    [rule] = gate("new", build_soft_policy(max_drop=0.5), "--baseline", "old").report["soft"]
    figure, fall = rule["figure"], 12 / 400 * 320 / 388

    assert figure["value"] - figure["low"] > fall + 0.015


def test_max_drop_allows_for_unscored_baseline_outputs(access, gate):
    create_judged_run(access, "trusted", labels=150)
    create_judged_run(access, "old", 0.2, judge=lambda good, n: None if n >= 384 else "pass" if good else "fail")
    create_judged_run(access, "new", 0.2, suffix="!", judge=lambda good, n: "pass" if good else "fail")
    [rule] = gate("new", build_soft_policy(max_drop=0.03), "--baseline", "old").report["soft"]

    assert (rule["outcome"], "16 errors on old" in rule["next_step"]["text"]) == ("inconclusive", True)


def test_gate_rejects_a_judge_that_no_rule_names(access, gate, tmp_path):
    create_judged_run(access, "new", labels=150)
    (tmp_path / "judge.json").write_text(json.dumps({"name": "stricter", "rubric": RUBRIC, "model": "demo"}))
    result = gate("new", build_soft_policy(min_kappa=0.6), "--judge", tmp_path / "judge.json")

    assert (result.exit_code, "would not be tested" in result.stderr) == (2, True)


def test_missing_outputs_count_as_unscored(access, gate):
    create_judged_run(access, "new", labels=150, judged=340)
    [rule] = gate("new", build_soft_policy(min_score=0.6)).report["soft"]

    assert (rule["outcome"], rule["scored"], rule["outputs"]) == ("inconclusive", 340, 400)


def test_min_score_follows_the_scale_direction(access, make_run, gate):
    make_run("new", 200)
    levels = [{"value": level} for level in (3, 2, 1)]
    rubric = {"name": "r", "criteria": [{"id": "correct", "question": "Harm?", "scale": "ordinal", "levels": levels}]}
    rows = [{"output_id": f"c{n}", "criterion": "correct", "score": (1, 1, 1, 3)[n % 4]} for n in range(200)]
    for kind, author_field in (("judgments", {"judge": "strict"}), ("labels", {"rater": "rater"})):
        import_file(access, FileImport(kind=kind, run="new", file=[row | author_field for row in rows], rubric=rubric))

    assert [gate("new", build_soft_policy(min_score=limit)).exit_code for limit in (2, 1.1, 3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("limits", "expected_message"),
    [
        ({"min_score": 80}, "runs from 0 (worst) to 1 (best)"),
        ({"min_score": 0}, "above the worst"),
        ({"min_score": 0.5, "criterion": "tone"}, "does not score 'tone'"),
        ({"max_drop": 0.1}, "needs a baseline"),
        ({"min_kappa": 0.6, "judge_version": 9}, "has no version 9"),
    ],
)
def test_gate_rejects_a_rule_that_does_not_match_the_rubric(access, gate, limits, expected_message):
    create_judged_run(access, "new", size=10)
    result = gate("new", build_soft_policy(**limits))

    assert (result.exit_code, expected_message in result.stderr) == (2, True), result.stderr
