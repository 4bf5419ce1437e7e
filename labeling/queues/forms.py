from typing import Any

from django import forms
from django.http import QueryDict

from cases.models import Case, Run
from evalcore.formatting import format_count
from labeling.queues.sampling import QueueRequest
from labeling.queues.services import MAX_QUEUE_SIZE
from labeling.raters import get_default_rater_count
from projects.models import Project

MAX_RUN_CHOICES = 200


class QueueForm(forms.Form):
    runs = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Outputs of several runs are shuffled together. Raters are not told which is which.",
        error_messages={"required": "Choose at least one run."},
    )
    rubric = forms.ChoiceField()
    size = forms.IntegerField(
        label="Items to draw at random",
        initial=60,
        min_value=0,
        max_value=MAX_QUEUE_SIZE,
        help_text="Sixty is a good first round. The judge's page will say if it needs more.",
    )
    raters_per_item = forms.IntegerField(
        label="Raters for each item",
        min_value=1,
        max_value=100,
        help_text="With two or more, you learn how well people agree with each other.",
    )
    overlap = forms.IntegerField(
        label="Share of items that get that many, in percent",
        initial=100,
        min_value=0,
        max_value=100,
        help_text="The other items get one rater.",
    )
    always_categories = forms.MultipleChoiceField(
        label="Also send every output of these categories",
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="From the runs chosen above. They count in estimates only if they are also drawn.",
    )
    gold = forms.IntegerField(
        label="Gold items",
        initial=0,
        min_value=0,
        max_value=1000,
        help_text="Items whose right answer is known from a ruling. Every rater gets them unmarked, as a test.",
    )
    name = forms.CharField(
        max_length=200, required=False, help_text="Raters see it, so leave variants and judges out of it."
    )

    def __init__(self, project: Project, data: QueryDict | None, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial | {"raters_per_item": get_default_rater_count(project)}, label_suffix="")
        runs = project.runs.order_by("-pk").select_related("dataset_version").defer("totals")[:MAX_RUN_CHOICES]
        rubrics = project.rubrics.order_by("-current_id").values_list("name", flat=True)
        cases = Case.objects.filter(dataset__project=project).exclude(category="")
        categories = cases.order_by("category").values_list("category", flat=True).distinct()[:100]
        self._set_choices("runs", [(run.name, _format_run_choice(run)) for run in runs])
        self._set_choices("rubric", [(name, name) for name in rubrics])
        self._set_choices("always_categories", [(category, category) for category in categories])

    def _set_choices(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

    def to_request(self) -> QueueRequest:
        return QueueRequest.parse(self.cleaned_data | {"overlap": self.cleaned_data["overlap"] / 100})


def _format_run_choice(run: Run) -> str:
    size = format_count(run.item_count, "pair" if run.has_pairs else "output")
    warning = "; raters will read holdout cases" if run.dataset_version.holdout_size else ""
    return f"{run.name} ({size}{warning})"
