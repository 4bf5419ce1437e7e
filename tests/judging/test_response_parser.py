import pytest

from evalcore.rubric_spec import CriterionSpec
from judging.prompt import parse_judge_response
from model_calls.providers.types import ResponseParseError
from tests.judging.support import CLEAR, CORRECT

CRITERIA = {spec["id"]: CriterionSpec.parse(spec) for spec in (CORRECT, CLEAR)}


@pytest.mark.parametrize(
    ("key", "reply", "score"),
    [
        ("correct", '{"correct": {"reason": "r", "level": " Pass "}}', 1),
        ("correct", '```json\n{"correct": {"level": "fail"}}\n```', 0),
        ("correct", '{"correct": {"reason": "It says {\\"level\\": \\"pass\\"}", "level": "fail"}}', 0),
        ("clear", '{"clear": {"reason": "r", "level": 4}}', 4),
        ("correct", '```JSON\r\n{"correct": {"level": "fail"}}\r\n```', 0),
        ("correct", '{"correct": {"level": "pass", "level": "pass"}}', 1),
    ],
)
def test_parse_judge_response_reads_level(key, reply, score):
    assert parse_judge_response(reply, [CRITERIA[key]])[0].score == score


@pytest.mark.parametrize(
    "reason",
    [
        "First line.\nSecond\tline.",
        r"It leads to \(n^2\).",
        r"\[\frac{1}{2} \times \beta \neq \underline{x}\]",
        r"It writes to C:\users\me.",
        'It says "hello", then "bye".',
        'It ends with "bye"',
    ],
)
@pytest.mark.parametrize("template", ['{"reason": "%s", "level": "pass"}', '{"level": "pass", "reason": "%s"}'])
def test_parse_judge_response_keeps_level_and_reason_when_reason_is_not_escaped(reason, template):
    assert parse_judge_response(f'{{"correct": {template % reason}}}', [CRITERIA["correct"]]) == [(1, reason)]


@pytest.mark.parametrize(
    ("key", "reply", "cause"),
    [
        ("correct", "pass", "unreadable"),
        ("correct", '["pass"]', "unreadable"),
        ("correct", '{"correct": "pass"}', "unreadable"),
        ("correct", '{"correct": {"level": null}}', "unreadable"),
        ("correct", '{"correct": {"level": "pass", "level": "fail"}}', "unreadable"),
        ("correct", '{"correct": {"level": "pass"}} {"correct": {"level": "fail"}}', "unreadable"),
        ("correct", r'{"correct": {"reason": "\(x\)", "level": "pass", "level": "fail"}}', "unreadable"),
        ("correct", '{"correct": {"reason": "x" "level": "fail", "level": "pass"}}', "unreadable"),
        ("correct", '{"correct": {"reason": "It says {"level": "pass"}", "level": "fail"}}', "unreadable"),
        ("correct", r'{"correct": {"reason": "\(x\), so the level is pass"}}', "unreadable"),
        ("correct", r'{"correct": {"reason": "\(x\)", "level": "pass"', "unreadable"),
        pytest.param("correct", "[" * 100_000, "unreadable", id="deep"),
        ("correct", '{"correct": {"level": "pass, mostly"}}', "off_scale"),
        ("correct", '{"correct": {"level": 1}}', "off_scale"),
        ("clear", '{"clear": {"level": true}}', "off_scale"),
        ("clear", '{"clear": {"level": 4.5}}', "off_scale"),
        ("clear", '{"clear": {"level": "0"}}', "off_scale"),
        ("clear", '{"clear": {"level": NaN}}', "off_scale"),
    ],
)
def test_parse_judge_response_rejects_invalid_reply(key, reply, cause):
    with pytest.raises(ResponseParseError) as raised:
        parse_judge_response(reply, [CRITERIA[key]])
    assert raised.value.code == cause
