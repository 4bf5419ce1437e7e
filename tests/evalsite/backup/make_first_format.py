"""Generates the first release's database fixture: `python -m tests.evalsite.backup.make_first_format`.

Do not rerun it after a release. If an upgrade test fails, write a migration instead.
"""

import json
import os
import tempfile
from pathlib import Path

FIRST_FORMAT_DIRECTORY = Path(__file__).parents[1] / "storage" / "first_format"


def collect_facts():
    """Return the user-visible data that an upgrade must preserve."""
    from django.apps import apps

    from calibration.agreement.frozen_verdicts import build_frozen_verdict_detail
    from calibration.agreement.selectors import compute_project_agreement
    from calibration.calibrated_judges.services import serialize_score_map
    from calibration.escalations.services import serialize_escalation
    from cases.models import Output
    from judging.models import Judgment
    from labeling.models import Label
    from projects.models import Project
    from reporting.gates.services import build_gate_report

    project = Project.objects.get()
    (criterion,) = compute_project_agreement(project).criteria
    kappas = {judge.judge: judge.cohen_kappa.value for judge in criterion.judges}
    frozen_verdict = build_frozen_verdict_detail(project.frozen_verdicts.get())
    rows = {
        "outputs": Output.objects.values_list("run__name", "case__input", "text", "passed"),
        "labels": Label.objects.values_list("item__key", "rater__name", "score", "note"),
        "judgments": Judgment.objects.values_list("item__key", "version__judge__name", "state", "score"),
    }
    return {
        "counts": {model._meta.label: model._base_manager.count() for model in apps.get_models()},
        "reproduces": frozen_verdict.reproduces,
        "kappas": {judge: kappa and round(kappa, 6) for judge, kappa in kappas.items()},
        # These are stored as JSON, which later schemas must still parse.
        "records": [
            frozen_verdict.result.verdict,
            build_gate_report(project.gate_results.first()).outcome,
            serialize_score_map(project.scoremaps.get()).tune_labels,
            serialize_escalation(project.escalations.get()).items,
        ],
        "rows": {name: [list(row) for row in queryset.order_by("pk")[:5]] for name, queryset in rows.items()},
    }


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["EVALSITE_HOME"] = home
        os.environ.pop("EVALSITE_DATABASE_URL", None)
        os.environ.pop("EVALSITE_REDIS_URL", None)
        from evalsite.startup import initialize_runtime

        initialize_runtime()
        from django.test.utils import setup_test_environment

        from evalsite.backup.archive import write_backup
        from projects.access import get_operator_access
        from tests.support.seeded_project import SeededProject

        setup_test_environment()
        SeededProject(get_operator_access("default"))
        write_backup(FIRST_FORMAT_DIRECTORY / "backup.zip")
        (FIRST_FORMAT_DIRECTORY / "facts.json").write_text(json.dumps(collect_facts(), indent=1) + "\n")


if __name__ == "__main__":
    main()
