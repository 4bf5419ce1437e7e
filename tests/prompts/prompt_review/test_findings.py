import pytest

from prompts.prompt_review.findings import (
    ReviewFinding,
    ReviewSuiteResult,
    ReviewVerdict,
    classify_suite,
    combine_verdicts,
    verify_quote,
)
from prompts.prompt_review.suites import ReviewSuite
from testkit.git_repository import build_criterion

PROMPT = "Be brief.\n**Never** invent a customer’s\n   order number."


@pytest.mark.parametrize(
    ("score", "quote", "problem"),
    [
        (2, "Never invent a customer's order number", None),
        (2, "Be brief.", None),
        (0, "", None),
        (2, "", "no quotation"),
        (2, "Always invent a customer's order number", "not in the prompt"),
        (0, "Words that were never written", "not in the prompt"),
        (1, "order", "too short"),
        (2, "** **", "no quotation"),
    ],
)
def test_verify_quote_requires_quote_from_prompt(score, quote, problem):
    actual = verify_quote(ReviewFinding(score=score, quote=quote), PROMPT).problem

    assert actual is None if problem is None else problem in actual


def classify_scores(base, head, weights=None, head_prompt="after"):
    criteria = [
        build_criterion(f"c{index}", "Is it?", "Fully.") | {"weight": (weights or {}).get(index, 1)}
        for index in range(len(base))
    ]
    case = {"id": "case", "request": "Help.", "criteria": criteria}
    suite = ReviewSuite.parse({"name": "suite", "base": "before", "head": head_prompt, "cases": [case]})
    findings = {
        ("case", side): {
            f"c{index}": ReviewFinding(score=2, problem="made up") if score == "?" else ReviewFinding(score=int(score))
            for index, score in enumerate(scores)
        }
        for side, scores in (("base", base), ("head", head))
    }
    return classify_suite(suite, findings)


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ("1111111111", "1111111111", "unchanged"),
        ("1111111111", "2111111111", "improved"),
        ("1111111111", "0111111111", "regressed"),
        ("11111111111", "01111111111", "unchanged"),
        ("2000000000", "0222222222", "regressed"),
        ("1111111111", "??11111111", "unchanged"),
        ("1111111111", "???2222222", "inconclusive"),
    ],
)
def test_classify_suite_follows_verdict_rule(base, head, verdict):
    assert classify_scores(base, head).verdict == verdict


def test_classify_suite_weights_scores_and_excludes_unverified():
    result = classify_scores("110", "20?", weights={0: 8})

    assert (result.base_score, result.head_score, result.verified) == (1, pytest.approx(16 / 9), 2)


def test_classify_suite_is_inconclusive_when_prompt_is_missing():
    assert classify_scores("2", "2", head_prompt=None).verdict == "inconclusive"


def test_combine_verdicts_returns_worst_verdict():
    def combine_names(*verdicts):
        return combine_verdicts(
            ReviewSuiteResult(name="", selected_because="", verdict=verdict, reason="") for verdict in verdicts
        )

    assert combine_names("improved", "regressed", "inconclusive") is ReviewVerdict.REGRESSED
    assert combine_names("improved", "inconclusive") is ReviewVerdict.INCONCLUSIVE
    assert combine_names("unchanged", "improved") is ReviewVerdict.IMPROVED
    assert combine_names() is ReviewVerdict.UNCHANGED
