"""Runs whose true scores are known, with labels on only some of their items."""

import numpy as np

from tests.labeling.support import RaterClient
from tests.support.scored_dataset import BINARY, ScoredDataset, add_noise, draw_true_scores

API = "/api/v1/projects/default"


def sample_scores(scores, count, seed=0):
    chosen = set(np.random.default_rng(seed).choice(len(scores), count, replace=False).tolist())
    return [score if n in chosen else None for n, score in enumerate(scores)]


def draw_pass_fail(size, rate, seed=0):
    return [BINARY[int(n < rate * size)] for n in np.random.default_rng(seed).permutation(size)]


def add_leniency(scores, rate, seed=0):
    """A judge that passes this share of what people fail."""
    uniforms = np.random.default_rng([seed, 2]).random(len(scores))
    return ["pass" if uniform < rate else score for score, uniform in zip(scores, uniforms, strict=True)]


def add_numbered_outputs(dataset):
    for n, row in enumerate(dataset.outputs):
        row["output"] = f"Answer {n}"
    return dataset


def store_sampled_run(access, name="run", size=300, labels=80, rate=0.6, seed=0):
    """Two lenient judges on every item, and a declared random sample of labels. Gives the run and the truth."""
    people = draw_pass_fail(size, rate, seed)
    judges = {judge: add_leniency(people, 0.3, seed + n) for n, judge in enumerate(["first", "second"])}
    dataset = add_numbered_outputs(ScoredDataset({"ann": sample_scores(people, labels, seed)}, judges))
    dataset.store_run(access, name, sample="random")
    return dataset.run, people


def build_harsh_judge_dataset(size=200):
    """A judge that ranks well on five levels, but never gives more than 3."""
    levels = [1, 2, 3, 4, 5]
    people = draw_true_scores(size, levels)
    return ScoredDataset(
        {"ann": people}, {"harsh": [(level + 1) / 2 for level in add_noise(people, 0.1, levels)]}, levels
    )


def label_queue(access, queue_id, people, skip=0):
    rater = RaterClient(access, access.project.queues.get(pk=queue_id))
    for _ in range(skip):
        assert rater.skip_assignment(rater.lease_next(), "Cannot tell").status_code == 200
    rater.label_all(lambda text: people[int(text.split()[-1])])


def contains_value(interval, value):
    return interval["low"] <= value <= interval["high"]
