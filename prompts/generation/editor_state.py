"""The prompt editor's state and its saved variants. The form round-trips all of it, so that no input is lost."""

from dataclasses import asdict, dataclass, field, replace
from importlib import resources
from itertools import count, takewhile
from typing import Any, Self

from django.db import transaction
from django.http import QueryDict
from django.shortcuts import get_object_or_404

from cases.datasets.services import edit_dataset
from evalcore.tabular.limits import check_storable
from evalcore.tabular.source import InputSource
from model_calls.templating import MAX_STEPS, STRATEGIES, PromptSpec, load_bundled_strategy
from projects.access import Access
from prompts.generation.plans import GenerationRequest
from prompts.generation.suite_config import MAX_VARIANTS, read_suite
from prompts.library.services import store_prompt
from prompts.models import Generation, PromptVersion

GENERATION_FIELDS = ("split", "repeats", "effort", "max_tokens")
SETTING_NAMES = (*GENERATION_FIELDS, "dataset", "model", "judge_model", "name", "budget_usd", "reuse")
SAMPLE_DATASET = "sample-support"


@dataclass
class EditorVariant:
    """`id` is blank until the first run, which sets it to `name`. A later rename does not change it."""

    id: str
    name: str
    output: str
    steps: list[dict[str, str]]

    @classmethod
    def from_prompt(cls, prompt: PromptSpec, key: str = "") -> Self:
        return cls(key, prompt.name, prompt.output, [step.model_dump() for step in prompt.steps])


@dataclass
class PromptEditorState:
    variants: list[EditorVariant]
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_generation(cls, generation: Generation) -> Self:
        variants = generation.variants.select_related("prompt")
        model, judge_model = str(generation.job.model), generation.judge_model
        settings = {name: getattr(generation, name) for name in GENERATION_FIELDS} | {
            "dataset": generation.dataset_version.dataset.name,
            "model": model,
            "judge_model": "" if judge_model == model == "demo" else judge_model,
            "budget_usd": generation.job.budget_usd or "",
        }
        return cls([EditorVariant.from_prompt(v.prompt.spec, v.key) for v in variants], settings)

    @classmethod
    def from_sample_suite(cls, access: Access) -> Self:
        """Load the sample suite, and store its cases if the sample dataset has no version."""
        file = resources.files("prompts") / "library" / "sample-suite.yaml"
        suite = read_suite(InputSource(file.name, file.read_bytes()))
        dataset, _ = access.project.datasets.get_or_create(name=SAMPLE_DATASET)
        if not dataset.versions.exists():
            edit_dataset(access, dataset, suite.cases, note="The sample suite")
        variants = [EditorVariant.from_prompt(variant.build_prompt()) for variant in suite.variants]
        return cls(variants, {"dataset": dataset.name})

    @classmethod
    def from_form_data(cls, data: QueryDict) -> Self:
        """Load `data` without validating it, so that an invalid form is shown again as it was typed."""

        def get_texts(prefix: str, *names: str) -> dict[str, str]:
            return {name: str(data.get(prefix + name, "")).replace("\r\n", "\n") for name in names}

        def list_prefixes(pattern: str) -> list[str]:
            return list(takewhile(lambda prefix: f"{prefix}name" in data, map(pattern.format, count())))

        variants = []
        for prefix in list_prefixes("variant{}-"):
            key, name, output = get_texts(prefix, "id", "name", "output").values()
            step_prefixes = list_prefixes(prefix + "step{}-")
            steps = [get_texts(step, "name", "system", "template") for step in step_prefixes]
            variants.append(EditorVariant(key, name.strip(), output or "auto", steps))
        return cls(variants, get_texts("", *SETTING_NAMES))

    def apply_action(self, access: Access, action: str, source: str) -> None:
        """Add or remove the variant or step that `action` names. `source` selects a new variant's prompt."""
        for index, variant in enumerate(self.variants):
            if action == f"add-step-{index}" and len(variant.steps) < MAX_STEPS:
                template = f"{{{{steps.{variant.steps[-1]['name']}}}}}" if variant.steps else ""
                variant.steps.append({"name": f"step-{len(variant.steps) + 1}", "system": "", "template": template})
            if action == f"remove-step-{index}":
                del variant.steps[max(len(variant.steps) - 1, 1) :]
        self.variants = [v for index, v in enumerate(self.variants) if action != f"remove-{index}"]
        if action == "add" and len(self.variants) < MAX_VARIANTS:
            self.add_variant(self._build_new_variant(access, source))

    def add_variant(self, variant: EditorVariant) -> None:
        used_names = {name for other in self.variants for name in (other.id, other.name)}
        names = (variant.name if number == 1 else f"{variant.name[:90]}-{number}" for number in count(1))
        variant.name = next(name for name in names if name not in used_names)
        self.variants.append(variant)

    def build_request(self) -> GenerationRequest:
        variants = [asdict(variant) | {"id": variant.id or variant.name} for variant in self.variants]
        data = {name: value for name, value in self.settings.items() if value != ""} | {"variants": variants}
        check_storable(data)
        return GenerationRequest.parse({"model": "demo", **data})

    def _build_new_variant(self, access: Access, source: str) -> EditorVariant:
        if source in STRATEGIES:
            return EditorVariant.from_prompt(load_bundled_strategy(source))
        if source.isdecimal():
            prompt = get_object_or_404(access.project.prompt_versions, pk=source)
            return EditorVariant.from_prompt(prompt.spec)
        if source == "copy" and self.variants:
            return replace(self.variants[-1], id="")
        return EditorVariant.from_prompt(PromptSpec.from_template("variant", "{{input}}"))


@transaction.atomic
def save_variants(access: Access, editor: PromptEditorState) -> list[PromptVersion]:
    """Store each variant's prompt, and replace the saved variants of the editor's dataset."""
    prompts = [store_prompt(access, variant.build_prompt()) for variant in editor.build_request().variants]
    project = access.project.lock()
    dataset = project.datasets.filter(name=editor.settings.get("dataset", "")).first()
    project.saved_variants.filter(dataset=dataset).delete()
    for variant, prompt in zip(editor.variants, prompts, strict=True):
        project.saved_variants.create(dataset=dataset, key=variant.id.strip(), prompt=prompt)
    return prompts


def restore_saved_variants(
    access: Access, editor: PromptEditorState, generation: Generation | None, *, any_dataset: bool
) -> None:
    """Replace the variants of `editor`, which was loaded from `generation`, with any that were saved later.

    With `any_dataset`, the project's latest save also selects the dataset. An older generation is left unchanged.
    """
    saved_variants = access.project.saved_variants.select_related("prompt", "dataset").order_by("pk")
    if generation:
        newer_generations = access.project.generations.filter(pk__gt=generation.pk)
        if newer_generations.filter(dataset_version__dataset=generation.dataset_version.dataset_id).exists():
            return
        saved_variants = saved_variants.filter(created_at__gt=generation.created_at)
    if not any_dataset:
        saved_variants = saved_variants.filter(dataset__name=editor.settings["dataset"])
    if latest := saved_variants.last():
        rows = saved_variants.filter(dataset=latest.dataset)
        editor.variants = [EditorVariant.from_prompt(row.prompt.spec, row.key) for row in rows]
        if latest.dataset:
            editor.settings["dataset"] = latest.dataset.name
