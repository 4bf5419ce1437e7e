"""A form that builds a gate policy."""

from itertools import product
from typing import Any

from django import forms

from evalcore.errors import InputError
from judging.models import Judge, JudgeVersion
from projects.models import Project
from reporting.gates.policy import GatePolicy

MAX_RUN_CHOICES = 200
THRESHOLD_LABELS = {"min_score": "Lowest score", "max_drop": "Largest drop", "min_kappa": "Lowest kappa"}


class GateForm(forms.Form):
    run = forms.ChoiceField()
    baseline = forms.ChoiceField(required=False, help_text="The run to compare with, for regressions and drops.")
    min_pass_rate = forms.FloatField(
        label="Lowest pass rate",
        help_text="A share from 0 to 1, as in a policy file: 0.95 is 95%.",
        error_messages={"max_value": "Enter a share from 0 to 1: for 95%%, enter 0.95."},
        required=False,
        min_value=0,
        max_value=1,
    )
    max_regressions = forms.IntegerField(label="Most regressions allowed", required=False, min_value=0)
    on_inconclusive = forms.ChoiceField(
        label="When the evidence cannot decide", choices=[("block", "Block"), ("warn", "Warn, and let it through")]
    )

    def __init__(
        self, project: Project, data: Any, initial: dict[str, Any], version: JudgeVersion | None = None
    ) -> None:
        """With `version`, the rules for its judge pin that version instead of the last one to judge the run."""
        super().__init__(data, initial=initial, label_suffix="")
        names = list(project.runs.order_by("-id").values_list("name", flat=True)[:MAX_RUN_CHOICES])
        if (requested_run := self["run"].value()) and requested_run not in names:
            names += project.runs.filter(name=requested_run).values_list("name", flat=True)
        self.has_runs = bool(names)
        self.fields["run"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        self.fields["baseline"].choices = [("", "None"), *((name, name) for name in names)]  # type: ignore[attr-defined]
        members = "current__rubric_version__members"
        judges = Judge.objects.filter(project=project, current__isnull=False).order_by("name", members)
        self.version = version
        judges = judges.exclude(pk=version.judge_id) if version else judges
        self.simulated = set(judges.filter(current__simulated=True).values_list("name", flat=True))
        self.subjects = {
            f"{judge_id}-{criterion_id}": (judge, criterion)
            for judge_id, criterion_id, judge, criterion in judges.values_list("id", members, "name", f"{members}__key")
        }
        if version:
            name, criteria = version.judge.name, version.rubric_version.criteria
            self.subjects = {f"{version.judge_id}-{each.pk}": (name, each.key) for each in criteria} | self.subjects
            self.simulated |= {name} if version.simulated else set()
        for target_key, name in product(self.subjects, THRESHOLD_LABELS):
            self.fields[f"{name}-{target_key}"] = forms.FloatField(label=THRESHOLD_LABELS[name], required=False)

    def get_soft_rule_rows(self) -> list[tuple[str, str, list[forms.BoundField]]]:
        return [
            (judge, criterion, [self[f"{name}-{target_key}"] for name in THRESHOLD_LABELS])
            for target_key, (judge, criterion) in self.subjects.items()
        ]

    def build_policy(self) -> GatePolicy:
        values = {name: value for name, value in self.cleaned_data.items() if value is not None}
        hard = {name: values[name] for name in ("min_pass_rate", "max_regressions") if name in values}
        soft = [
            {"criterion": criterion, "judge": judge, **self._get_version_key(judge), **limits}
            for target_key, (judge, criterion) in self.subjects.items()
            if (limits := {name: values[key] for name in THRESHOLD_LABELS if (key := f"{name}-{target_key}") in values})
        ]
        if not (hard or soft):
            raise InputError("Fill in at least one rule. A gate without any could never fail.")
        parts = {"hard": hard, "soft": soft, "on_inconclusive": values["on_inconclusive"]}
        return GatePolicy.parse({name: part for name, part in parts.items() if part})

    def _get_version_key(self, judge_name: str) -> dict[str, int]:
        version = self.version
        return {"judge_version": version.number} if version and version.judge.name == judge_name else {}
