"""The job handler for judge runs. One call judges one item on every criterion."""

from collections.abc import Sequence

from django.db.models import QuerySet

from cases.models import Case, Dataset, Item, Privacy
from evalcore.formats.score_sheets.rows import SCORED
from judging.demo import simulate_judge_response
from judging.inputs import build_shared_request_fields, load_judge_inputs
from judging.models import JudgeRun, JudgeVersion
from judging.panels import store_panel_judgments
from judging.prompt import JudgeInput, ParsedJudgment, build_user_prompt, parse_judge_response
from judging.storage import JudgmentRecord, select_criteria, store_judgment_records
from judging.versions import has_explicit_max_tokens
from model_calls.jobs.deletion import erase_calls
from model_calls.jobs.handler import CallKey, CallResult, JobHandler
from model_calls.models import Call, Job
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest

SWAPPED_ORDER = "ba"
OUTPUT_PLACEHOLDER = "{output}"


def has_restricted_cases(version: JudgeVersion, case_ids: QuerySet) -> bool:
    """Return whether any of `case_ids` is restricted, or the source of an example, which every request contains."""
    restricted = Dataset.objects.filter(project_id=version.judge.project_id, privacy=Privacy.RESTRICTED)
    if not restricted.exists():
        return False
    cases = Case.objects.filter(dataset__in=restricted)
    source_case_ids = [example["source_case"] for example in version.examples]
    return cases.filter(pk__in=case_ids).exists() or cases.filter(pk__in=source_case_ids).exists()


def _redact_erased_items(rows: list[JudgmentRecord]) -> list[JudgmentRecord]:
    """Remove the text of items that were erased while their calls were in flight. Their scores are retained."""
    items = Item.objects.filter(pk__in={row.item_id for row in rows})
    erased = set(items.filter(erased=True).values_list("pk", flat=True))
    if not erased:
        return rows
    erase_calls(Call.objects.filter(pk__in={row.call_id or 0 for row in rows if row.item_id in erased}))
    return [row._replace(reason="", error=row.error and row.state) if row.item_id in erased else row for row in rows]


class JudgeJobHandler(JobHandler):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        related = ("version__judge", "version__rubric_version", "panel_run__version")
        self.judge_run = JudgeRun.objects.select_related(*related).get(job=job)
        self.version = self.judge_run.version
        self.criteria = select_criteria(self.version, self.judge_run.pairs)
        self.specs = [criterion.spec for criterion in self.criteria]
        self.shared_fields = build_shared_request_fields(self.version, self.judge_run.pairs)

    def has_restricted_text(self) -> bool:
        run_id = self.judge_run.run_id
        # All cases of a run belong to one dataset, so checking one is sufficient.
        cases = (
            Item.objects.filter(run_id=run_id).values("case_id")[:1]
            if run_id
            else self.job.pendingcalls.values("case_id")
        )
        return has_restricted_cases(self.version, cases)

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest | CallError]:
        item_ids = [] if self._is_version_erased() else [key.subject for key in keys]
        judge_inputs = load_judge_inputs(item_ids, self.version.use_reference)
        erased = CallError(CallErrorCode.ERASED, "the text was erased before it could be judged")
        return [
            self._build_request(key, judge_inputs[key.subject]) if key.subject in judge_inputs else erased
            for key in keys
        ]

    def parse_response(self, key: CallKey, text: str) -> list[ParsedJudgment]:
        return parse_judge_response(text, self.specs, swapped=key.step == SWAPPED_ORDER)

    def store_results(self, results: Sequence[CallResult]) -> None:
        rows = [row for result in results for row in self._build_rows(result)]
        store_judgment_records(self.judge_run, _redact_erased_items(rows))
        if self._is_version_erased():  # in-flight requests contain the erased wording
            erase_calls(Call.objects.filter(pk__in=[result.call_id for result in results]))
        if panel_run := self.judge_run.panel_run:
            store_panel_judgments(panel_run, self.criteria, {result.key.subject for result in results})

    def has_explicit_token_limit(self) -> bool:
        return has_explicit_max_tokens(self.version)

    def simulate_response(self, request: ModelRequest) -> str:
        return simulate_judge_response(request, self.specs)

    def _is_version_erased(self) -> bool:
        has_text = bool(self.version.examples or self.version.guidance or self.version.prompt)
        erased_versions = JudgeVersion.objects.filter(pk=self.version.pk, erased=True)
        return self.version.erased or (has_text and erased_versions.exists())

    def _build_request(self, key: CallKey, judge_input: JudgeInput) -> ModelRequest:
        if alteration := self.judge_run.alteration:
            altered_output = alteration.replace(OUTPUT_PLACEHOLDER, judge_input.output)
            judge_input = judge_input._replace(output=altered_output)
        prompt = build_user_prompt(judge_input, swapped=key.step == SWAPPED_ORDER)
        return ModelRequest(prompt, sample=key.sample, **self.shared_fields)

    def _build_rows(self, result: CallResult) -> list[JudgmentRecord]:
        key, call_id, judgments, error = result
        row_keys = [(key.subject, criterion.pk, key.sample, key.step) for criterion in self.criteria]
        if error:
            return [
                JudgmentRecord(*row_key, error.code.value, error=str(error), call_id=call_id) for row_key in row_keys
            ]
        return [
            JudgmentRecord(*row_key, SCORED, judgment.score, judgment.reason, call_id=call_id)
            for row_key, judgment in zip(row_keys, judgments, strict=True)
        ]
