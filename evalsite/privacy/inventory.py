"""The erasure policy of every field that can contain text. A test fails if a field is missing."""

from dataclasses import dataclass
from typing import Any

# Replaces a value whose presence is significant, such as an error message.
ERASED = "erased"


@dataclass(frozen=True)
class ErasureRule:
    """How to blank a model's text. `case` and `run` are the ORM lookups from it to its case and run."""

    model: str
    blank_values: dict[str, Any]
    case: str
    run: str | None = None
    marked_fields: tuple[str, ...] = ()  # set to ERASED unless empty


_BLANK_OUTPUT = {"text": "", "title": None, "body": None}
_ITEM_LOOKUPS: dict[str, Any] = {"case": "item__case", "run": "item__run"}
_BLANK_CASE: dict[str, Any] = {
    "brief": None,
    "input": "",
    "reference": "",
    "constraints": None,
    "assertions": [],
    "task_digest": "",
}

ERASURE_RULES = [
    ErasureRule("cases.Case", _BLANK_CASE, case="pk"),
    ErasureRule("cases.Item", {"erased": True}, case="case", run="run"),
    ErasureRule("cases.Output", _BLANK_OUTPUT | {"erased": True}, case="case", run="run", marked_fields=("error",)),
    ErasureRule("prompts.PendingOutput", _BLANK_OUTPUT, case="case", run="generation__run", marked_fields=("error",)),
    ErasureRule("prompts.AssertionResult", {"reason": ""}, case="case", run="variant__generation__run"),
    ErasureRule("judging.Judgment", {"reason": ""}, marked_fields=("error",), **_ITEM_LOOKUPS),
    ErasureRule("judging.DiagnosticJudgment", {"reason": ""}, marked_fields=("error",), **_ITEM_LOOKUPS),
    ErasureRule("labeling.Label", {"note": ""}, **_ITEM_LOOKUPS),
    ErasureRule("labeling.Ruling", {"note": ""}, **_ITEM_LOOKUPS),
    ErasureRule(
        "labeling.Assignment",
        {"skip_reason": "", "skip_note": ""},
        case="queue_item__item__case",
        run="queue_item__item__run",
    ),
    ErasureRule("model_calls.PendingCall", {"retry_state": None}, case="case_id"),
]

# Erased by dedicated functions in `redaction`, `judge_text` and `lines`.
CUSTOM_ERASURE_FIELDS = {
    "cases.Output": "checks",
    "prompts.PendingOutput": "checks",
    "model_calls.Call": "request reply error earlier_errors",
    "model_calls.Job": "shared reason",
    "prompts.PromptVersion": "content",
    "judging.JudgeVersion": "prompt examples guidance instructions",
    "prompts.PromptReview": "base head suites unaffected limited_by",
    "projects.IdempotencyRecord": "body",
}

# In every model, these fields contain an identifier, a hash or an enumerated value.
IDENTIFIER_FIELDS = "name key digest system category state order effort reported_model"

# User-written settings, statistics, and text that evalsite generates.
RETAINED_FIELDS = {
    "projects.User": "password username first_name last_name email",
    "projects.Project": "slug",
    "projects.AuditEvent": "token_name action subject",
    "projects.PasswordAttempt": "account address",
    "projects.IdempotencyRecord": "fingerprint headers",
    "projects.SignInLink": "landing",
    "rubrics.Criterion": "content",
    "rubrics.RubricVersion": "content",
    "model_calls.Job": "kind provider model_id",
    "model_calls.ProviderBatch": "tag remote_id",
    "model_calls.PendingCall": "step",
    "model_calls.Call": "step cause stop_reason",
    "model_calls.Worker": "providers",
    "model_calls.PeriodicTaskSchedule": "task",
    "cases.DatasetVersion": "note",
    "cases.Run": "branch commit experiment_url experiment_outcome totals categories systems",
    "cases.Output": "side failed_checks",
    "prompts.Generation": "details split judge_model",
    "prompts.Variant": "totals",
    "judging.JudgeVersion": "model quoted_item_ids imported_tuning",
    "judging.JudgeRun": "scope purpose alteration",
    "labeling.Draw": "frame",
    "labeling.DrawItem": "stratum",
    "calibration.FrozenVerdict": "version_digest method standard result evidence raters",
    "calibration.DriftMonitor": "failure item_ids",
    "calibration.DriftResult": "kappa baseline change",
    "calibration.ScoreMap": "parameters report",
    "calibration.Escalation": "report decisions",
    "calibration.JudgeProposal": "tuning_item_ids case_ids audit_ids failure",
    "calibration.CachedResult": "content",
    "calibration.ItemArrayCache": "cache_version content",
    "calibration.JudgmentArrayCache": "cache_version content",
    "reporting.GateResult": "baseline_name outcome policy hard soft",
}
