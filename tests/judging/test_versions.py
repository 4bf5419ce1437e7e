"""Judge versions. A changed digest would turn every user's unchanged file into a new, unmeasured version."""

from judging.tuning import record_tune_reveal
from tests.judging.support import CLEAR, make_judge


def test_judge_digest_is_stable_across_releases(project):
    version = make_judge(project, examples=[{"criterion": "correct", "level": "pass", "output": "Paris."}])
    assert version.digest[:16] == "9b4024e48542fc46"


def test_store_judge_marks_new_wording_tuned_when_labels_were_revealed(project):
    original = make_judge(project, guidance="Dates must match.")
    record_tune_reveal(project.criteria.get().pk)
    assert make_judge(project, guidance="Dates must match!").tuned
    assert make_judge(project, name="copy", prompt="Dates must match.").tuned
    other_model = make_judge(project, name="other", model="demo", guidance="Dates must match.")
    assert (other_model.tuned, other_model.worded_at) == (False, original.created_at)
    assert make_judge(project, name="other", model="demo", guidance="Dates must match!").tuned
    assert not make_judge(project, model="demo").tuned
    assert not make_judge(project, criteria=[CLEAR], guidance="Short sentences.").tuned
