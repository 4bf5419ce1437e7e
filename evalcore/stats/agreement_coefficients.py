"""Kappa and other coefficients of contingency tables, with human answers as rows and judge answers as columns.

`tables` is a stack of tables. Each function returns one value per table, NaN where it is undefined.
"""

import numpy as np

from evalcore.stats.aggregation import Floats


def build_distance_matrix(level_count: int) -> Floats:
    return np.abs(np.subtract.outer(np.arange(level_count), np.arange(level_count))).astype(float)


def build_penalty_matrix(level_count: int, ordinal: bool) -> Floats:
    """Return disagreement weights from 0 to 1: quadratic if `ordinal`, otherwise uniform."""
    distance = build_distance_matrix(level_count)
    return (distance / (level_count - 1)) ** 2 if ordinal else 1 - np.eye(level_count)


def build_prior_counts(observed: Floats, ordinal: bool) -> Floats:
    """Return pseudo-counts of one agreement and one disagreement. For a 2x2 table this is Jeffreys' prior.

    The disagreement is concentrated near the diagonal only if `ordinal`, two thirds of the `observed` disagreements
    are by one level, and none exceeds half the scale. Otherwise it is uniform, since a few distant disagreements
    outweigh all the adjacent ones.
    """
    level_count = len(observed)
    distance = build_distance_matrix(level_count)
    near, far = observed[distance == 1].sum(), observed[distance > 1].sum()
    narrow = ordinal and near >= 2 * far and not observed[2 * distance > level_count - 1].sum()
    disagreements = (1 - np.eye(level_count)) / (np.maximum(distance, 1) if narrow else 1)
    return np.eye(level_count) / level_count + disagreements / disagreements.sum()


def sum_weighted_cells(tables: Floats, weights: Floats) -> Floats:
    return tables.reshape(len(tables), -1) @ weights.ravel()


def compute_marginals(tables: Floats) -> tuple[Floats, Floats]:
    return np.einsum("dij->di", tables), np.einsum("dij->dj", tables)


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    undefined = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator > 1e-12)


def compute_cell_share(tables: Floats, cells: np.ndarray, among: np.ndarray | None = None) -> Floats:
    """Return the share of the count in `among` (default: all cells) that lies in `cells`."""
    among = np.ones(cells.shape) if among is None else among
    return divide_or_nan(sum_weighted_cells(tables, cells * among), sum_weighted_cells(tables, among))


def compute_kappa(tables: Floats, penalty: Floats) -> Floats:
    """Return kappa (Cohen, 1960), or weighted kappa (Cohen, 1968) for a graded `penalty`."""
    rows, columns = compute_marginals(tables)
    expected = np.einsum("di,di->d", rows @ penalty, columns)
    return 1 - divide_or_nan(sum_weighted_cells(tables, penalty) * np.einsum("di->d", rows), expected)


def compute_diversity(tables: Floats) -> Floats:
    """Return the probability that two answers drawn from the pooled marginals differ."""
    rows, columns = compute_marginals(tables)
    prevalence = (rows + columns) / (2 * np.einsum("di->d", rows))[:, None]
    return np.einsum("di,di->d", prevalence, 1 - prevalence)


def compute_gwet_ac(tables: Floats, penalty: Floats, added_diversity: Floats | float = 0) -> Floats:
    """Return AC1 (Gwet, 2008), or AC2 (Gwet, 2014) for a graded `penalty`."""
    level_count, spread = len(penalty), compute_diversity(tables) + added_diversity
    expected = (1 - penalty).sum() / (level_count * (level_count - 1)) * spread
    return divide_or_nan(compute_cell_share(tables, 1 - penalty) - expected, 1 - expected)


def compute_alpha(tables: Floats, ordinal: bool, rating_count: int) -> Floats:
    """Return alpha (Krippendorff, 2011) from tables of within-item pairs of `rating_count` ratings."""
    rows, columns = compute_marginals(tables)
    size = np.einsum("di->d", rows)
    prevalence = (rows + columns) / (2 * size)[:, None]
    if ordinal:
        # The ordinal metric is the squared difference of two levels' midranks.
        rank = _compute_centred_midranks(prevalence)
        spread = np.einsum("di,di,di->d", prevalence, rank, rank)
        observed, expected = spread - _compute_bilinear_form(tables, rank, rank) / size, spread
    else:
        observed = 1 - np.einsum("dii->d", tables) / size
        expected = 1 - np.einsum("di,di->d", prevalence, prevalence)
    return 1 - (1 - 1 / rating_count) * divide_or_nan(observed, expected)


def compute_spearman_rho(tables: Floats) -> Floats:
    """Return rho (Spearman, 1904): the Pearson correlation of midranks."""
    rows, columns = compute_marginals(tables)
    left, right = _compute_centred_midranks(rows), _compute_centred_midranks(columns)
    spreads = np.einsum("di,di,di->d", rows, left, left) * np.einsum("di,di,di->d", columns, right, right)
    return divide_or_nan(_compute_bilinear_form(tables, left, right), np.sqrt(spreads))


def compute_kendall_tau(tables: Floats) -> Floats:
    """Return tau-b (Kendall, 1945)."""
    rows, columns = compute_marginals(tables)
    concordance = np.zeros(len(tables))
    above = np.zeros_like(columns)
    for row in tables.transpose(1, 0, 2):
        cumulative = above.cumsum(axis=1)
        concordance += np.einsum("dj,dj->d", row, 2 * cumulative - above - cumulative[:, -1:])
        above += row
    pairs = np.einsum("di->d", rows) ** 2
    untied = [(1 - np.einsum("di,di->d", side, side) / pairs).round(12) for side in (rows, columns)]
    return divide_or_nan(2 * concordance / pairs, np.sqrt(untied[0] * untied[1]))


def _compute_centred_midranks(counts: Floats) -> Floats:
    cumulative = counts.cumsum(axis=1)
    return (cumulative - counts / 2) / cumulative[:, -1:] - 0.5


def _compute_bilinear_form(tables: Floats, left: Floats, right: Floats) -> Floats:
    return np.einsum("di,di->d", np.einsum("dij,dj->di", tables, right), left)
