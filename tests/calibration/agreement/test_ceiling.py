import numpy as np
import pytest

from calibration.agreement.measures import compute_rater_ceiling
from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.rater_agreement import compute_rater_agreement
from testkit.simulations.labelled_sets import read_data_directory
from tests.support.scored_dataset import ScoredDataset, add_noise, draw_true_scores

EXPECTED = draw_true_scores(300)
FIRST, SECOND, THIRD = (add_noise(EXPECTED, 0.3, seed=seed) for seed in (2, 3, 4))
TIE_BREAKS = [third if first != second else None for first, second, third in zip(FIRST, SECOND, THIRD, strict=True)]


@pytest.mark.parametrize("tie_breaker_index", [0, 2])
def test_tie_breaker_does_not_change_the_ceiling(tie_breaker_index):
    raters = [("a", FIRST), ("b", SECOND)]
    expected = ScoredDataset(dict(raters), {"j": EXPECTED}).compute_agreement()
    raters.insert(tie_breaker_index, ("c", TIE_BREAKS))
    report = ScoredDataset(dict(raters), {"j": EXPECTED}).compute_agreement()

    assert report.raters.kappa == expected.raters.kappa
    assert report.judges[0].ceiling == expected.judges[0].ceiling


def test_third_rater_on_every_item_is_pooled():
    report = ScoredDataset({"a": FIRST, "b": FIRST, "c": THIRD}, {"j": EXPECTED}).compute_agreement()
    pair_kappas = [pair.cohen_kappa.value for pair in report.raters.pairs]

    assert report.raters.kappa.value == pytest.approx(np.mean(pair_kappas), abs=0.02)


def test_nq301_ceiling_is_the_kappa_of_its_two_annotators(reference):
    [evidence] = read_data_directory(reference / "data" / "nq301").evidence

    assert compute_rater_agreement(evidence, 0.6).kappa.value == pytest.approx(0.73, abs=0.01)
    assert compute_rater_ceiling(PairedRatings(evidence, evidence.judges[0])).rater_and_rater.value == pytest.approx(
        0.73, abs=0.01
    )
