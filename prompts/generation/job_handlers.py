"""The handlers of a generation's two jobs. `CallKey.subject` is the variant id, and `sample` the repeat."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from django.db import transaction

from cases.checks.grading import CheckResult, aggregate_checks, build_generation_failure, grade_output
from cases.checks.patterns import CheckTimeBudget
from cases.models import Case, Dataset, Privacy
from cases.scorecards.graded_run import GradedOutput
from evalcore.errors import InputError
from evalweb.bulk import insert_rows
from model_calls.delimiters import parse_sections
from model_calls.jobs.deletion import erase_calls
from model_calls.jobs.handler import CallKey, CallResult, JobHandler
from model_calls.jobs.services import add_pending_calls
from model_calls.models import Job
from model_calls.providers.types import DEFAULT_MAX_TOKENS, CallError, CallErrorCode, ModelRequest
from model_calls.simulated.replies import grade_yes_no
from model_calls.simulated.writer import simulate_generation
from prompts.generation.finalization import finish_generation
from prompts.generation.messages import (
    GenerationSettings,
    build_assertion_request,
    build_step_request,
    get_judge_assertions,
    parse_answer,
    parse_message,
    parse_text,
)
from prompts.generation.selectors import NOT_GRADED, build_output_key, get_case_calls
from prompts.generation.template_fields import requires_title_and_body
from prompts.models import AssertionResult, Generation, PendingOutput

ERASED_ERROR = CallError(CallErrorCode.ERASED, "the text of this case has been erased")

type StepReplies = dict[tuple[int, int | None, int], dict[str, str]]


class GenerationJobHandler(JobHandler):
    #: The `Generation` field that references this job.
    job_field: str

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.generation = Generation.objects.select_related("dataset_version").get(**{self.job_field: job})
        self.variants = {variant.id: variant for variant in self.generation.variants.select_related("prompt")}

    def has_restricted_text(self) -> bool:
        dataset_id = self.generation.dataset_version.dataset_id
        return Dataset.objects.filter(pk=dataset_id, privacy=Privacy.RESTRICTED).exists()

    def redact_erased_results(self, results: Sequence[CallResult]) -> list[CallResult]:
        """Replace the result of each call whose case was erased in flight with `ERASED_ERROR`."""
        cases = Case.objects.filter(pk__in={result.key.case_id or 0 for result in results}, erased=True)
        if erased := set(cases.values_list("id", flat=True)):
            erase_calls(self.job.calls.filter(case_id__in=erased))
        return [row._replace(error=ERASED_ERROR) if row.key.case_id in erased else row for row in results]

    def on_job_done(self) -> None:
        # A large run is stored in many short transactions, so wait until this one commits.
        transaction.on_commit(partial(finish_generation, self.generation.id))


class OutputJobHandler(GenerationJobHandler):
    """The first job, which generates and grades outputs. `CallKey.step` is a prompt step's name."""

    job_field = "job"
    always_writes_cache = True  # so that `reuse` can recover the outputs of a generation that stored no run

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.steps = {pk: [step.name for step in v.prompt.spec.steps] for pk, v in self.variants.items()}
        self.settings = GenerationSettings(self.generation.max_tokens, self.generation.effort)
        self.time_budget = CheckTimeBudget()
        self.cases: dict[CallKey, Case] = {}  # for calls in flight

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest | CallError]:
        cases = Case.objects.in_bulk({key.case_id for key in keys})
        self.cases.update((key, cases[key.case_id]) for key in keys)
        replies: StepReplies = defaultdict(dict)
        chained_case_ids = {key.case_id for key in keys if key.step != self.steps[key.subject][0]}
        calls = get_case_calls(self.job, chained_case_ids)
        for variant, case, repeat, step, reply in calls.values_list("subject", "case_id", "sample", "step", "reply"):
            replies[variant, case, repeat][step] = reply.strip()
        return [self._build_request(key, replies[key[:3]]) for key in keys]

    def _build_request(self, key: CallKey, replies: dict[str, str]) -> ModelRequest | CallError:
        case, steps = self.cases[key], self.steps[key.subject]
        if case.erased or not all(replies.values()):
            return ERASED_ERROR
        prompt = self.variants[key.subject].prompt.spec
        return build_step_request(prompt, steps.index(key.step), case, replies, self.settings, key.sample)

    def has_explicit_token_limit(self) -> bool:
        return self.settings.max_tokens != DEFAULT_MAX_TOKENS

    def simulate_response(self, request: ModelRequest) -> str:
        return simulate_generation(request.system, request.user, request.schema, request.sample)

    def parse_response(self, key: CallKey, text: str) -> object:
        """Grade here, because storing the results holds the write lock."""
        if key.step != self.steps[key.subject][-1]:
            return parse_text(text)
        variant, case = self.variants[key.subject], self.cases[key]
        parse_reply = parse_message if requires_title_and_body(variant.prompt.spec, case) else parse_text
        generated = parse_reply(text)
        try:
            checks = grade_output(case, *generated, time_budget=self.time_budget)
        except InputError as error:  # `finish_generation` then stores no run
            checks = [CheckResult(NOT_GRADED, None, error.problems[0].message)]
        return GradedOutput(variant.key, *generated, "", aggregate_checks(checks), checks)

    def store_results(self, results: Sequence[CallResult]) -> None:
        outputs, next_steps = [], []
        for key, _, value, error in self.redact_erased_results(results):
            case, steps = self.cases.pop(key), self.steps[key.subject]
            if error or key.step == steps[-1]:
                output = self._build_failed_output(key, error) if error else value
                output_key = build_output_key(self.generation, case.key, output.system, key.sample)
                outputs.append((self.generation.id, case.id, output_key, key.sample, *output))
            else:
                next_steps.append(key._replace(step=steps[steps.index(key.step) + 1]))
        fields = ["generation_id", "case_id", "key", "repeat", *GradedOutput._fields]
        insert_rows(PendingOutput, fields, outputs)
        if next_steps:
            add_pending_calls(self.job, next_steps)

    def _build_failed_output(self, key: CallKey, error: CallError) -> GradedOutput:
        message = f"step {key.step}: {error}" if len(self.steps[key.subject]) > 1 else str(error)
        system = self.variants[key.subject].key
        return GradedOutput(system, "", None, None, message, False, [build_generation_failure(message)])


class JudgeAssertionJobHandler(GenerationJobHandler):
    """The second job, which evaluates `judge` assertions. `CallKey.step` is the assertion's index."""

    job_field = "assertion_job"

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest | CallError]:
        cases = Case.objects.in_bulk({key.case_id for key in keys})
        # Filter by case only: a filter on the generation would scan all its rows for each batch.
        rows = PendingOutput.objects.filter(case_id__in=cases)
        columns = ("generation", "system", "case", "repeat", "text")
        texts = {row[:4]: row[4] for row in rows.values_list(*columns)}

        def build_request(key: CallKey, case: Case) -> ModelRequest | CallError:
            text = texts[self.generation.id, self.variants[key.subject].key, case.id, key.sample]
            if case.erased or not text:
                return ERASED_ERROR
            question = get_judge_assertions(case)[int(key.step)]
            return build_assertion_request(question, case, text, key.sample)

        return [build_request(key, cases[key.case_id]) for key in keys]

    def simulate_response(self, request: ModelRequest) -> str:
        sections = parse_sections(request.user)
        return json.dumps(grade_yes_no(sections["criterion"], sections["output"]))

    def parse_response(self, key: CallKey, text: str) -> tuple[bool, str]:
        return parse_answer(text)

    def store_results(self, results: Sequence[CallResult]) -> None:
        answers = [
            (*key[:3], int(key.step), *((None, str(error)) if error else value))
            for key, _, value, error in self.redact_erased_results(results)
        ]
        fields = ["variant_id", "case_id", "repeat", "position", "yes", "reason"]
        insert_rows(AssertionResult, fields, answers)
