"""Store a verdict with a snapshot of its evidence, and check that it can be recomputed."""

import math
from datetime import datetime
from operator import attrgetter

from django.db.models import QuerySet
from pydantic import Field

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.query_scope import AgreementScope, load_paired_ratings
from calibration.agreement.rater_agreement import compute_rater_agreement
from calibration.agreement.report import compute_judge_agreement
from calibration.agreement.schemas import AgreementThresholds, JudgeAgreement, JudgeVerdict, RaterAgreement
from calibration.agreement.verdict import METHOD_DESCRIPTION, decide_verdict
from calibration.evidence.snapshot import deserialize_evidence, serialize_evidence
from calibration.models import FrozenVerdict
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import ResponseSchema
from judging.models import JudgeVersion
from projects.access import Access
from projects.audit import record_audit_event
from projects.models import Project


class FrozenVerdictSummary(ResponseSchema):
    id: int
    created_at: datetime
    created_by: str | None
    version_digest: str
    result: JudgeVerdict


class FrozenVerdictDetail(FrozenVerdictSummary):
    result: JudgeAgreement
    raters: RaterAgreement
    criterion: CriterionSpec
    method: str
    standard: AgreementThresholds
    label_ids: list[int]
    reproduces: bool = Field(description="Whether its stored evidence still gives the same result.")


def create_frozen_verdict(access: Access, version: JudgeVersion, scope: AgreementScope) -> FrozenVerdict:
    paired = load_paired_ratings(access.project, version, scope)
    frozen = FrozenVerdict.objects.create(
        project=access.project,
        version=version,
        criterion_id=paired.evidence.criterion_id,
        version_digest=version.digest,
        method=METHOD_DESCRIPTION,
        created_by=access.user,
        standard=scope.thresholds.model_dump(),
        result=compute_judge_agreement(paired, scope).model_dump(mode="json"),
        raters=compute_rater_agreement(paired.evidence, scope.min_kappa).model_dump(mode="json"),
        evidence=serialize_evidence(paired.evidence),
    )
    record_audit_event(access, "verdict.frozen", f"{version}, {paired.criterion.id}")
    return frozen


def query_frozen_verdicts(project: Project) -> QuerySet[FrozenVerdict]:
    return project.frozen_verdicts.select_related("created_by").defer("evidence", "raters").order_by("-pk")


def summarize_frozen_verdict(frozen: FrozenVerdict) -> FrozenVerdictSummary:
    return FrozenVerdictSummary(
        id=frozen.pk,
        created_at=frozen.created_at,
        created_by=frozen.created_by.username if frozen.created_by else None,
        version_digest=frozen.version_digest,
        result=JudgeVerdict.model_validate(frozen.result),
    )


def build_frozen_verdict_detail(frozen: FrozenVerdict) -> FrozenVerdictDetail:
    summary = summarize_frozen_verdict(frozen)
    evidence = deserialize_evidence(frozen.evidence)
    thresholds = AgreementThresholds(**frozen.standard)
    paired = PairedRatings(evidence, evidence.judges[0])
    return FrozenVerdictDetail(
        **dict(summary) | {"result": frozen.result},
        raters=frozen.raters,
        criterion=evidence.criterion,
        method=frozen.method,
        standard=thresholds,
        label_ids=sorted(evidence.labels.id[paired.is_eligible[evidence.labels.item]].tolist()),
        reproduces=_is_same_verdict(summary.result, decide_verdict(paired, thresholds.min_kappa)),
    )


def _is_same_verdict(stored: JudgeVerdict, recomputed: JudgeVerdict) -> bool:
    """Compare to four decimals, because matrix products round differently across machines."""
    get_values = attrgetter("value", "low", "high", "n")
    pairs = zip(get_values(stored.kappa), get_values(recomputed.kappa), strict=True)
    is_close = all(math.isclose(old or 0, new or 0, abs_tol=5e-5) for old, new in pairs)
    return is_close and stored.verdict == recomputed.verdict
