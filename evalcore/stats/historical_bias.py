"""Correct an unlabelled run by the judges' bias on labelled runs, allowing for between-run variance."""

import math
from dataclasses import replace

import numpy as np

from evalcore.stats.aggregation import Floats
from evalcore.stats.bounds import approximate_t_quantile
from evalcore.stats.corrected_mean import Margin, MeanEstimate

MIN_RUN_COUNT = 3


def estimate_bias_adjusted_mean(
    raw: MeanEstimate, size: int, biases: Floats, margins: Floats, missing_share: float = 0.0
) -> MeanEstimate:
    """Shift `raw` by the mean of `biases`: each labelled run's human minus judge score, with 95% `margins`.

    The new run's bias gets a t prediction interval (Higgins, Thompson and Spiegelhalter, 2009), no narrower than the
    median of `margins`, since a few runs can agree by chance. Worst-case bounds cover the unscored items among
    `size`, and the labelled runs' `missing_share`, which may shift all `biases` in one direction.
    """
    run_count = len(biases)
    spread = approximate_t_quantile(run_count - 1) * biases.std(ddof=1) * math.sqrt(1 + 1 / run_count)
    value = min(max(raw.value + biases.mean(), 0), 1)
    unscored = 1 - raw.n / size
    missing_margin = Margin(unscored * value + missing_share, unscored * (1 - value) + missing_share)
    extra_margin = max(spread, float(np.median(margins)))
    return replace(raw, value=value, extra_margin=extra_margin, missing_margin=missing_margin)
