"""The header keywords that identify a score column's side, source and criterion."""

import re
from collections.abc import Iterable

from evalcore.tabular.headers import split_header_words

_RANGE = re.compile(r"[(\[]\s*\d+\s*(-|–|to|\.\.)\s*\d+\s*[)\]]")


def _to_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORDS_BY_SIDE = {
    "final": _to_word_set("adjudicated adjudication consensus final"),
    "human": _to_word_set("human rater annotator labeler labeller reviewer expert sme coder manual person gold"),
    "model": _to_word_set(
        "judge llm ai model auto automatic evaluator grader autorater predicted prediction "
        "gpt chatgpt claude sonnet opus haiku gemini llama mistral qwen deepseek davinci prometheus "
        "grok mixtral glm openai anthropic geval ragas turbo instruct"
    ),
}
# Alone, these may be a person's name or initial.
_NUMBERED_MODELS = re.compile(r"\b(o|gemma|phi|nova) \d")
_ROLE_WORDS = _to_word_set("judge evaluator grader")  # these can also describe a person
_AMBIGUOUS_SIDE_WORDS = _to_word_set("gold final model person")
SCORE_WORDS = _to_word_set("score scores rating ratings label labels verdict grade judgment judgement by")
NOTE_WORDS = _to_word_set(
    "note notes comment comments remark remarks reason reasoning rationale explanation critique feedback"
)
# Columns of small numbers that are not scores.
METADATA_WORDS = _to_word_set(
    "id index idx row number no count length tokens time date at ms seconds latency cost round version "
    "temperature seed confidence probability p prob weight name item turn step batch fold week day "
    "month difficulty priority words chars sure done checked reviewed flag flagged include keep generated require "
    "position assignments trial"
)
_PERSON_WORDS = _to_word_set(
    "by user username author participant respondent subject assessor rater annotator labeler labeller reviewer"
)
ID_SUFFIXES = _to_word_set("id index idx no num number")
# Columns that a spreadsheet derives from the scores, by comparison or aggregation.
COMPARISON_WORDS = _to_word_set(
    "match matches agree agrees agreed agreement disagree disagreement same diff delta gap vs"
)
SUMMARY_WORDS = _to_word_set("avg average mean median majority total sum std stdev")
# Criterion names that cannot be a rater's name.
QUALITY_WORDS = _to_word_set(
    "accuracy accurate clarity coherence completeness conciseness consistency correct correctness "
    "factuality faithfulness fluency grammar groundedness hallucination harmful helpful helpfulness "
    "relevance relevant safe safety style tone toxic toxicity"
)
_DEFECT_WORDS = _to_word_set(
    "hallucinated hallucinates hallucination hallucinations toxic toxicity harmful unsafe offensive biased "
    "incorrect wrong error errors spam violation"
)
_NEGATION_WORDS = _to_word_set("no not non never without free")
LEVEL_WORDS = _to_word_set(
    "yes no y n true false pass fail passed failed a b tie n/a correct incorrect right wrong partial good bad "
    "poor fair ok okay great excellent acceptable unacceptable accept reject accepted rejected safe unsafe "
    "low medium high agree disagree neutral"
)


def infer_side(words: list[str]) -> str:
    """Return the side that `words` imply, or "". `human judge` is human, and `judge final score` is model."""
    sides = [side for side, side_words in _WORDS_BY_SIDE.items() if side_words.intersection(words)]
    is_model = "model" in sides or _NUMBERED_MODELS.search(" ".join(words))
    is_role = _WORDS_BY_SIDE["model"].intersection(words) <= _ROLE_WORDS
    if is_model and "human" not in words and not (is_role and {"expert", "sme", "manual"} & set(words)):
        return "model"
    return sides[0] if sides else ""


def infer_header_side(header: str) -> str:
    return infer_side(split_header_words(header))


def extract_source_name(header: str, criterion: Iterable[str] = ()) -> str:
    """Return the rater or judge name in `header`: `GPT-4o Tone Rating (1-5)` gives `GPT-4o`."""
    dropped = SCORE_WORDS.union(criterion)
    if dropped.isdisjoint(split_header_words(header)):
        return _RANGE.sub("", header).strip()
    parts = []
    for part in re.split(r"[\s_()\[\]:]+", _RANGE.sub("", header)):
        words = split_header_words(part)
        parts.append(part if dropped.isdisjoint(words) else "-".join(w for w in words if w not in dropped))
    return (" " if " " in header else "_").join(part for part in parts if split_header_words(part))


def is_explicit_score_source(source: str) -> bool:
    """Return True for `human` or `judge 2`, and False for the ambiguous `gold`, `final_answer` or `ai_provider`."""
    return all(
        word.isdecimal() or (infer_side([word]) and word not in _AMBIGUOUS_SIDE_WORDS)
        for word in split_header_words(source)
    )


def is_person_header(header: str) -> bool:
    """Return whether `header` identifies a person, as `created_by` and `RaterNum` do. `rater` may hold scores."""
    words = split_header_words(header)
    if len(words) > 1 and words[-1] in ID_SUFFIXES:
        return words[-2] in _PERSON_WORDS
    return words[-1:] == ["by"] or (len(words) == 1 and words[0] in _PERSON_WORDS and not infer_side(words))


def is_defect_criterion(criterion: str) -> bool:
    """Return whether "yes" means failure for `criterion`, as it does for `hallucinated`."""
    words = split_header_words(criterion)
    return not _DEFECT_WORDS.isdisjoint(words) and _NEGATION_WORDS.isdisjoint(words)
