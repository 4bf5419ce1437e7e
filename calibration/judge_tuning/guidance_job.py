"""Request guidance from a model, store the proposed version, and run it on the audit items."""

import json
from collections.abc import Sequence

from django.db import transaction

from calibration.judge_tuning.tuning_examples import TuningExample, load_tuning_examples, select_usable_items
from calibration.models import JudgeProposal
from cases.models import Item, Privacy
from evalcore.errors import InputError
from evalcore.rubric_spec import CriterionSpec
from judging.lifecycle import start_judging
from judging.prompt import build_user_prompt
from judging.spec import JudgeExample, JudgeSpec
from judging.tuning import record_tune_reveal
from judging.versions import build_judge_spec, store_judge
from model_calls.delimiters import DELIMITER_INSTRUCTIONS, format_sections
from model_calls.jobs.deletion import erase_calls
from model_calls.jobs.handler import CallKey, CallResult, JobHandler
from model_calls.models import Job
from model_calls.providers.types import (
    CallError,
    CallErrorCode,
    ModelRequest,
    ResponseParseError,
    build_object_schema,
    parse_json_object,
)

MAX_GUIDANCE_LENGTH, MAX_NOTE_LENGTH = 3_000, 1_000
SYSTEM_PROMPT = (
    "You improve the instructions of a model that grades text against a rubric. You are shown the criterion, and "
    "items on which the grader disagreed with people, with the grader's reason and any notes that people left. "
    "Write a few short, general rules that would have led the grader to people's answers. Follow the notes where "
    "there are any. Do not quote the items or name their subjects, and do not restate the rubric. "
    f"{DELIMITER_INSTRUCTIONS} Reply with one JSON object whose key `guidance` holds the rules, in under 200 words."
)
GUIDANCE_SCHEMA = build_object_schema({"guidance": {"type": "string"}})


class GuidanceJobHandler(JobHandler):
    """Handles a job of exactly one call."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.proposal = JudgeProposal.objects.select_related("criterion", "base__judge").get(drafting=job)
        self.criterion = self.proposal.criterion.spec

    def has_restricted_text(self) -> bool:
        tuning_items = Item.objects.filter(pk__in=self.proposal.tuning_item_ids)
        return tuning_items.filter(case__dataset__privacy=Privacy.RESTRICTED).exists()

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest | CallError]:
        if not (examples := self._load_examples()):
            message = "the disagreements were erased before guidance could be drafted"
            return [CallError(CallErrorCode.ERASED, message)]
        prompt = _build_prompt(self.criterion, examples)
        return [ModelRequest(prompt, SYSTEM_PROMPT, GUIDANCE_SCHEMA, max_tokens=4_000)]

    def parse_response(self, key: CallKey, text: str) -> str:
        guidance = parse_json_object(text).get("guidance")
        if not isinstance(guidance, str) or not 0 < len(guidance.strip()) <= MAX_GUIDANCE_LENGTH:
            raise ResponseParseError(f"`guidance` must be a string of 1 to {MAX_GUIDANCE_LENGTH:,} characters")
        return guidance.strip()

    def store_results(self, results: Sequence[CallResult]) -> None:
        (outcome,) = results
        if outcome.error:
            self.proposal.failure = f"No guidance could be drafted: {outcome.error.code.replace('_', ' ')}."
        elif Item.objects.filter(pk__in=self.proposal.tuning_item_ids, erased=True).exists():
            self.proposal.failure = "A tuning item was erased during drafting. Propose again."
        else:
            try:
                self._store_and_evaluate_version(outcome.value)
            except InputError as error:
                self.proposal.version, self.proposal.failure = None, str(error)
        self.proposal.save(update_fields=["version", "failure"])

    def on_job_done(self) -> None:
        # The request contains the text of many cases, and erasing one case would not find it.
        erase_calls(self.job.calls.all())

    def simulate_response(self, request: ModelRequest) -> str:
        rule = f"Simulated guidance: read each level of {self.criterion.id} again before choosing between two."
        return json.dumps({"guidance": rule})

    def _load_examples(self) -> list[TuningExample]:
        proposal = self.proposal
        return load_tuning_examples(proposal.base, proposal.criterion, proposal.tuning_item_ids)

    @transaction.atomic
    def _store_and_evaluate_version(self, guidance: str) -> None:
        proposal, base = self.proposal, self.proposal.base
        old = build_judge_spec(base)
        guidance = f"{old.guidance}\n\n{proposal.heading}\n{guidance}".strip()
        added = [_build_worked_example(self.criterion, each) for each in self._load_examples()[: proposal.examples]]
        spec = JudgeSpec.parse(dict(old) | {"guidance": guidance, "examples": [*old.examples, *added]})
        record_tune_reveal(proposal.criterion_id)
        proposal.version = store_judge(proposal.project, spec, base.rubric_version, current=False)
        audit_items = select_usable_items(base, []).filter(pk__in=proposal.audit_ids)
        audit_ids = list(audit_items.values_list("pk", flat=True))
        proposal.judge_runs.add(start_judging(proposal.version, item_ids=audit_ids))


def _build_prompt(criterion: CriterionSpec, examples: Sequence[TuningExample]) -> str:
    sections = {"criterion": criterion.model_dump_json(indent=1)}
    for number, example in enumerate(examples, 1):
        sections[f"item_{number}"] = build_user_prompt(example.judge_input)
        sections[f"grader_{number}"] = f"Level: {example.judge_level}\n{example.reason[:MAX_NOTE_LENGTH]}"
        notes = (note[:MAX_NOTE_LENGTH] for note in example.notes)
        sections[f"people_{number}"] = "\n".join([f"Level: {example.human_level}", *notes])
    return format_sections(sections)


def _build_worked_example(criterion: CriterionSpec, example: TuningExample) -> JudgeExample:
    judge_input = example.judge_input
    brief = json.dumps(judge_input.brief, ensure_ascii=False) if judge_input.brief else ""
    input_parts = [brief, judge_input.input, judge_input.reference and f"Reference: {judge_input.reference}"]
    return JudgeExample.parse(
        {
            "criterion": criterion.id,
            "level": example.human_level,
            "output": judge_input.output,
            "output_b": judge_input.output_b,
            "input": "\n\n".join(filter(None, input_parts)),
            "reason": example.notes[0][:MAX_NOTE_LENGTH] if example.notes else "",
            "source_case": example.case_id,
        }
    )
