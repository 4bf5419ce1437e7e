"""Simulations behind `benchmarks.calibrated_judges` and its seeded tests."""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.calibrated_judges.score_map_fit import fit_and_evaluate_map
from calibration.escalations.partition import partition_run
from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_criterion
from calibration.evidence.arrays import Evidence
from evalcore.errors import InputError
from evalcore.stats.historical_bias import MIN_RUN_COUNT
from testkit.simulations.labelled_sets import LabelledTask

MAP_DRAWS, BASELINE = 10, "ChatGPT/prompt1"
TARGET, ESCALATION_LABELS = 0.9, 500


def compute_mapped_kappa(evidence: Evidence, tune: np.ndarray) -> float:
    keep = evidence.items.audit.copy()
    keep[tune] = True
    trial = fit_and_evaluate_map(evidence.select_items(keep))[1].levels
    # The product also asks the audit split before it adopts a map. That would flatter this measure.
    return (trial.after if (trial.tune_after or 0) > (trial.tune_before or 0) else trial.before).value or 0


def measure_map_gain(task: LabelledTask, labels: int) -> float | None:
    """Return the mapped panel's audit kappa minus one raw judge's, fitted on `labels` tune labels."""
    evidence, rng = task.whole.evidence, np.random.default_rng(0)
    tune = np.flatnonzero(~evidence.items.audit)
    if len(tune) < labels:
        return None
    names = [judge.name for judge in evidence.judges]
    judge = names.index(BASELINE) if BASELINE in names else task.first_judge
    try:
        raw = fit_and_evaluate_map(task.select_judge(judge).whole.evidence)[1].levels.before.value or 0
        kappas = [compute_mapped_kappa(evidence, rng.choice(tune, labels, replace=False)) for _ in range(MAP_DRAWS)]
    except InputError as error:
        print(f"{task.name}: no map. {error}")
        return None
    print(f"{task.name}: kappa {raw:.3f} for {names[judge]}, {np.mean(kappas):.3f} for the mapped panel")
    return np.mean(kappas) - raw


def split_by_system(task: LabelledTask, directory: Path) -> dict[str, np.ndarray]:
    """Each system's items: from `system_answers.csv` where systems share outputs, or else their `system`."""
    items = task.whole.evidence.items
    if not (listing := directory / "system_answers.csv").exists():
        return {name: items.system.codes == code for code, name in enumerate(items.system.names) if name}
    outputs = defaultdict(list)
    for row in csv.DictReader(listing.read_text().splitlines()):
        outputs[row["system"]].append(row["output_id"])
    return {name: np.isin(items.key, keys) for name, keys in outputs.items()}


def measure_borrowed_coverage(task: LabelledTask, directory: Path) -> tuple[int, int] | None:
    """Return the covered and total counts of leave-one-system-out borrowed intervals."""
    runs = [task.whole.evidence.select_items(keep) for keep in split_by_system(task, directory).values() if keep.any()]
    if len(runs) <= MIN_RUN_COUNT:
        return None
    known, held, widths = [estimate_criterion(EstimationData(run)) for run in runs], 0, []
    for position, run in enumerate(runs):
        unlabelled = replace(run, labels=run.labels[:0], rulings=np.full(len(run.items), np.nan))
        others = known[:position] + known[position + 1 :]
        if figure := estimate_criterion(EstimationData(unlabelled, history=others.copy)).scores[0].borrowed:
            held += figure.low <= known[position].scores[0].estimate.value <= figure.high
            widths.append(figure.high - figure.low)
    if not widths:
        return None
    print(f"{task.name}: the borrowed interval holds for {held} of {len(widths)} systems; width {np.mean(widths):.3f}")
    return held, len(widths)


def simulate_escalation(task: LabelledTask, draws: int) -> tuple[float, float]:
    """Return the mean share decided by the judges, and the share of draws that meet `TARGET`."""
    rng, size, answers = np.random.default_rng(0), task.whole.size, task.whole.evidence.answer
    labels, shares, guarantee_held = min(ESCALATION_LABELS, size // 2), [], []
    for _ in range(draws):
        try:
            division, *_ = partition_run(task.reveal_sample(rng.choice(size, labels, replace=False)), TARGET)
            agreed = answers[np.arange(size), division.levels][division.is_automated]
        except InputError:
            agreed = np.empty(0)
        shares.append(len(agreed) / size)
        guarantee_held.append(agreed.sum() >= TARGET * len(agreed))
    print(
        f"{task.name}: with {labels} labels, {np.mean(shares):.1%} decided alone at {TARGET:.0%}; "
        f"some in {np.mean(np.array(shares) > 0):.1%} of splits; the guarantee held in {np.mean(guarantee_held):.1%}"
    )
    return np.mean(shares), np.mean(guarantee_held)
