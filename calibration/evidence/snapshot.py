"""Serialize evidence as JSON for frozen verdicts. The keys are a stored format and must not change."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from calibration.evidence.arrays import (
    CategoricalColumn,
    Evidence,
    ItemArrays,
    JudgeScores,
    JudgmentArrays,
    LabelArrays,
    PickArrays,
    RaterIdentity,
)
from evalcore.rubric_spec import CriterionSpec


def serialize_evidence(evidence: Evidence) -> dict[str, Any]:
    return {
        "criterion": evidence.criterion.model_dump(mode="json"),
        "criterion_id": evidence.criterion_id,
        "sighted_rulings": evidence.non_blind_ruling_count,
        "items": _serialize_table(evidence.items),
        "raters": [asdict(rater) for rater in evidence.raters],
        "labels": _serialize_table(evidence.labels),
        "picks": _serialize_table(evidence.picks),
        "undrawn": evidence.undrawn.tolist(),
        "picked": evidence.picked.tolist(),
        "missing": evidence.missing.tolist(),
        "rulings": _serialize_column(evidence.rulings),
        "judges": [
            {field.name: getattr(judge, field.name) for field in fields(judge) if field.name != "criterion"}
            | {"rows": _serialize_table(judge.rows)}
            for judge in evidence.judges
        ],
        "run_sizes": list(evidence.run_sizes.items()),
    }


def deserialize_evidence(snapshot: dict[str, Any]) -> Evidence:
    criterion = CriterionSpec.model_validate(snapshot["criterion"])
    return Evidence(
        criterion=criterion,
        criterion_id=snapshot["criterion_id"],
        non_blind_ruling_count=snapshot["sighted_rulings"],
        items=_deserialize_table(ItemArrays, snapshot["items"]),
        raters=tuple(RaterIdentity(**rater) for rater in snapshot["raters"]),
        labels=_deserialize_table(LabelArrays, snapshot["labels"]),
        picks=_deserialize_table(PickArrays, snapshot["picks"]),
        undrawn=np.array(snapshot.get("undrawn", []), np.int64),
        picked=np.array(snapshot.get("picked", []), np.int64),
        missing=np.array(snapshot.get("missing", []), np.int64),
        rulings=_deserialize_column(**snapshot["rulings"]),
        judges=tuple(
            JudgeScores(**judge | {"criterion": criterion, "rows": _deserialize_table(JudgmentArrays, judge["rows"])})
            for judge in snapshot["judges"]
        ),
        run_sizes=dict(snapshot["run_sizes"]),
    )


def _serialize_table(table: ItemArrays | LabelArrays | JudgmentArrays | PickArrays) -> dict[str, Any]:
    return {field.name: _serialize_column(getattr(table, field.name)) for field in fields(table)}


def _serialize_column(column: np.ndarray | CategoricalColumn) -> dict[str, Any]:
    if isinstance(column, CategoricalColumn):
        return {"kind": "names", "values": [column.names[code] for code in column.codes]}
    values = np.where(np.isnan(column), None, column) if column.dtype == float else column  # type: ignore[call-overload]
    return {"kind": column.dtype.name, "values": values.tolist()}


def _deserialize_table[Table](table_class: type[Table], columns: dict[str, Any]) -> Table:
    return table_class(**{name: _deserialize_column(**column) for name, column in columns.items()})


def _deserialize_column(kind: str, values: list[Any]) -> Any:
    return CategoricalColumn.from_values(values) if kind == "names" else np.array(values, kind)
