"""Turn heuristic scores into a response, with noise and position bias like a real judge's."""

import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from functools import cache

from evalcore.rubric_spec import CriterionSpec
from judging.demo.signals import SCORERS, HeuristicScore, TextFeatures, extract_stems, score_overall
from model_calls.delimiters import parse_sections
from model_calls.providers.types import ModelRequest

NOISE_AMPLITUDE = 0.11
POSITION_BIAS = 0.03
TIE_MARGIN = 0.04
# Only a prefix of a long text is scored, to bound the running time.
MAX_TEXT_LENGTH = 5000


def simulate_judge_response(request: ModelRequest, criteria: Sequence[CriterionSpec]) -> str:
    sections = parse_sections(request.user)
    outputs = (text for name, text in sections.items() if name.startswith("output"))
    texts = [TextFeatures(output[:MAX_TEXT_LENGTH], sections) for output in outputs]
    seed = zlib.crc32(f"{request.sample} {request.system} {request.user}".encode())
    reply = {}
    for criterion in criteria:
        noise = _hash_to_uniform(seed, criterion.id) * NOISE_AMPLITUDE
        level, reason = _judge_criterion(criterion, texts, noise)
        reply[criterion.id] = {"reason": reason, "level": level}
    return json.dumps(reply, ensure_ascii=False)


def _hash_to_uniform(seed: int, key: str) -> float:
    """Return a value from -1 to 1 that is the same in every process."""
    return hashlib.blake2b(f"{seed} {key}".encode(), digest_size=1).digest()[0] / 127.5 - 1


def _judge_criterion(criterion: CriterionSpec, texts: list[TextFeatures], noise: float) -> tuple[str, str]:
    if not criterion.scale.has_mean:
        return _find_closest_level(criterion, texts[0], noise)
    first, *others = map(_select_scorer(criterion.id, criterion.question), texts)
    if others:
        return _choose_preference(criterion, first.quality - others[0].quality + POSITION_BIAS + noise)
    max_index = len(criterion.levels) - 1
    quality = first.quality + noise - (0.1 if criterion.scale.is_pass_fail else 0)
    return criterion.names[min(max(round(quality * max_index), 0), max_index)], first.reason


@cache
def _select_scorer(name: str, question: str) -> Callable[[TextFeatures], HeuristicScore]:
    matches = (scorer for text in (name, question) for pattern, scorer in SCORERS if pattern.search(text))
    return next(matches, score_overall)


def _choose_preference(criterion: CriterionSpec, margin: float) -> tuple[str, str]:
    if abs(margin) < TIE_MARGIN and criterion.get_level_score("tie") is not None:
        return "tie", "There is little to choose between them."
    level = "a" if margin >= 0 else "b"
    return level, f"Output {level} reads better against what was asked."


def _find_closest_level(criterion: CriterionSpec, text: TextFeatures, noise: float) -> tuple[str, str]:
    overlaps = [len(extract_stems(f"{level.value} {level.description}") & text.stems) for level in criterion.levels]
    best = [name for name, count in zip(criterion.names, overlaps, strict=True) if count == max(overlaps)]
    return best[int(abs(noise) * 1000) % len(best)], "Its words are closest to this level's description."
